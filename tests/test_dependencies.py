"""pyproject.toml declares each library that the product imports."""

import ast
import importlib.metadata
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ["fedsurv", "common/fedsurv_common", "client/fedsurv_client", "server/fedsurv_server"]


def normalised(name):
    return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")


def imported_modules():
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = set(map(normalised, project["dependencies"] + project["optional-dependencies"]["anndata"]))
    providers = importlib.metadata.packages_distributions()
    modules = {name.partition(".")[0] for name in imported_modules()} - sys.stdlib_module_names
    libraries = {module for module in modules if not module.startswith("fedsurv")}
    assert {name for name in libraries if not declared & set(map(normalised, providers[name]))} == set()
