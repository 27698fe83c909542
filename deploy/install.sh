#!/bin/sh
# Usage: BUNDLE/install.sh FOLDER
# Installs a bundle from bundle.sh into a new folder, with no network. Every file must have its locked hash.
set -eu
target=${1:?name a new folder, such as /opt/fedsurv}
bundle=$(cd "$(dirname "$0")" && pwd)
test ! -e "$target" || { echo "$target exists. Move it aside, or name another folder." >&2; exit 2; }
umask 022
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT

"${PYTHON:-python3}" -m venv "$tools"
"${PYTHON:-python3}" -m venv --without-pip "$target"
"$tools/bin/pip" --isolated --python "$target/bin/python" install --quiet --no-cache-dir --no-compile \
    --no-index --find-links "$bundle/wheels" --require-hashes --no-deps --requirement "$bundle/requirements.lock" ||
    { rm -r "$target"; exit 1; }

# The libraries' own tests, headers for compilers, and Arrow's network and cloud clients are never loaded.
libraries=$(echo "$target"/lib/python3*/site-packages)
find "$libraries" -type d -name tests -prune -exec rm -r {} +
for part in include src flight _s3 _gcs _azure; do
    rm -rf "$libraries"/pyarrow/*"$part"*
done

# Importing each module proves that the lock is whole, and keeps bytecode for only what is used.
role=$(cat "$bundle/role")
"$target/bin/python" -I - "$role" <<'END'
import importlib, pkgutil, sys

packages = ["fedsurv_common", "fedsurv_client", "fedsurv.cli"]
if sys.argv[1] == "coordinator":
    packages += ["fedsurv_server", "fedsurv"]
for name in packages:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
END
"$target/bin/python" -m compileall -qq "$libraries/numba" "$libraries/httpcore"  # They load parts at first use.
"$target/bin/python" "$bundle/sbom.py" "$role" "$libraries" > "$target/sbom.cdx.json"
"$target/bin/fedsurv" --version
