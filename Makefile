PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install lint proto benchmarks

demo: install
	$(BIN)/fedsurv demo --overwrite

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

install: .venv/.product

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

proto: .venv/.dev
	$(BIN)/python -m grpc_tools.protoc -Iproto --python_out=common/fedsurv_common/wire \
		--pyi_out=common/fedsurv_common/wire proto/fedsurv.proto
	$(BIN)/python -m grpc_tools.protoc -Iserver --python_out=server --pyi_out=server \
		server/fedsurv_server/federation/switchboard.proto

benchmarks: .venv/.dev
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product
