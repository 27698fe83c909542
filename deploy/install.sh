#!/bin/sh
# Builds what both images share, from the project in /source: the program, its kernels and its user.
set -eu
python3 -m venv /opt/fedsurv
/opt/fedsurv/bin/pip install --no-cache-dir /source
cp /source/deploy/entrypoint.sh /opt/fedsurv/
ln -s /opt/fedsurv/bin/fedsurv /usr/local/bin/

# Two studies compile the kernels for small and large cohorts, for this machine's kind of processor.
export NUMBA_CACHE_DIR=/opt/fedsurv/kernels
trial=$(mktemp -d)
fedsurv demo --out "$trial/demo"
fedsurv simulate --out "$trial/large" --sites 3 --patients 4000 --genes 200
fedsurv train "$trial"/large/* --out "$trial/trained"
rm -r "$trial"
chmod -R a+rX "$NUMBA_CACHE_DIR"

useradd --uid 10001 --user-group --home-dir /tmp fedsurv
install -d -o fedsurv -g fedsurv /var/lib/fedsurv /run/fedsurv /data /results
