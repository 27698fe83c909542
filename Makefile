PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install lint proto benchmarks lock newest-flower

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

# Writes the locks, and the bills of materials for the images' Python.
# It keeps the versions that are locked already. To move to the newest: make lock UPGRADE=--upgrade
LOCK = $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header \
	--no-annotate $(UPGRADE) --excludes deploy/locks/unused.txt
lock: .venv/.dev
	$(LOCK) pyproject.toml --output-file deploy/locks/coordinator.lock
	$(LOCK) pyproject.toml --output-file deploy/locks/site.lock \
		--excludes deploy/locks/not-at-sites.txt --constraints deploy/locks/coordinator.lock
	echo hatchling | $(LOCK) - --output-file deploy/locks/build.lock
	for role in site coordinator; do \
		libraries=$$(mktemp -d) && \
		$(BIN)/uv pip install --quiet --python $(BIN)/python --python-version 3.12 --no-deps \
			--requirements deploy/locks/$$role.lock --target $$libraries && \
		$(BIN)/python deploy/sbom.py $$role $$libraries > deploy/locks/$$role.cdx.json && \
		rm -r $$libraries || exit; \
	done

newest-flower:
	PYTHON=$(PYTHON) .ci/newest-flower

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product
