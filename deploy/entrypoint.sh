#!/bin/sh
# Numba reads compiled kernels only from a folder that it can write to, and the image is read-only.
set -e
cp -R /opt/fedsurv/kernels /tmp/
exec fedsurv "$@"
