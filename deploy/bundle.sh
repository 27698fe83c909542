#!/bin/sh
# Usage: deploy/bundle.sh site|coordinator FOLDER
# Gathers all that install.sh needs, for a machine without a network that has this one's Python and processor.
set -eu
role=${1:?name the role: site or coordinator}
bundle=${2:?name a new folder for the bundle}
deploy=$(cd "$(dirname "$0")" && pwd)
test -f "$deploy/locks/$role.lock" || { echo "The role must be site or coordinator." >&2; exit 2; }
mkdir "$bundle"
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT

"${PYTHON:-python3}" -m venv "$tools"
locked="--quiet --require-hashes --no-deps --only-binary :all:"
"$tools/bin/pip" download $locked --requirement "$deploy/locks/$role.lock" --dest "$bundle/wheels"
"$tools/bin/pip" install $locked --requirement "$deploy/locks/build.lock"
"$tools/bin/pip" wheel --quiet --no-deps --no-build-isolation --wheel-dir "$bundle/wheels" "$deploy/.."

cp "$deploy/locks/$role.lock" "$bundle/requirements.lock"
wheel=$(basename "$bundle"/wheels/fedsurv-*.whl)
version=$(echo "$wheel" | cut -d- -f2)
echo "fedsurv==$version --hash=sha256:$(sha256sum < "$bundle/wheels/$wheel" | cut -d' ' -f1)" >> "$bundle/requirements.lock"
echo "$role" > "$bundle/role"
cp "$deploy/install.sh" "$deploy/sbom.py" "$deploy/systemd/fedsurv-$role.service" "$bundle/"
