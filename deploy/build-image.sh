#!/bin/sh
# Usage: build-image.sh site|coordinator
# Builds an image from the project in /source: the program from its lock, its kernels and its user.
set -eu
role=$1
trial=$(mktemp -d)
export PIP_NO_CACHE_DIR=1
sh /source/deploy/bundle.sh "$role" "$trial/bundle"
sh "$trial/bundle/install.sh" /opt/fedsurv
cp /source/deploy/entrypoint.sh /opt/fedsurv/
ln -s /opt/fedsurv/bin/fedsurv /usr/local/bin/

if [ "$role" = site ]; then  # It borrows the coordinator's libraries for the studies below.
    python3 -m venv "$trial/whole"
    "$trial/whole/bin/pip" install --quiet --no-compile --require-hashes --no-deps --only-binary :all: \
        --requirement /source/deploy/locks/coordinator.lock --target "$trial/libraries"
    export PYTHONPATH="$trial/libraries"
fi

# Two studies compile the kernels for small and large cohorts, for this machine's kind of processor.
export NUMBA_CACHE_DIR=/opt/fedsurv/kernels
fedsurv demo --out "$trial/demo"
fedsurv simulate --out "$trial/large" --sites 3 --patients 4000 --genes 200
fedsurv train "$trial"/large/* --out "$trial/trained"
rm -r "$trial"
chmod -R a+rX "$NUMBA_CACHE_DIR"

useradd --uid 10001 --user-group --home-dir /tmp fedsurv
install -d -o fedsurv -g fedsurv /var/lib/fedsurv /run/fedsurv /data /results
