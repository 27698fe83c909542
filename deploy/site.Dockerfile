# From the project's root: docker build -f deploy/site.Dockerfile -t fedsurv-site .

# Any Debian image with Python 3.11 or newer.
ARG BASE=python:3.12-slim
FROM ${BASE}
COPY . /source
RUN sh /source/deploy/build-image.sh site
USER 10001:10001
WORKDIR /var/lib/fedsurv
ENV NUMBA_CACHE_DIR=/tmp/kernels PYTHONUNBUFFERED=1
ENTRYPOINT ["/bin/sh", "/opt/fedsurv/entrypoint.sh"]

ENV FEDSURV_SITE=/var/lib/fedsurv/site
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s CMD ["fedsurv", "site", "status"]
CMD ["site", "run"]
