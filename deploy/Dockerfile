# The images of a site and of a coordinator. From the project's root:
#   docker build -f deploy/Dockerfile --target site -t fedsurv-site .
#   docker build -f deploy/Dockerfile --target coordinator -t fedsurv-coordinator .

# Any Debian image with Python 3.11 or newer.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
COPY . /source
RUN python3 -m venv /opt/fedsurv && /opt/fedsurv/bin/pip install --no-cache-dir /source
# Two studies compile the kernels for small and large cohorts, for this machine's kind of processor.
ENV PATH=/opt/fedsurv/bin:/usr/local/bin:/usr/bin:/bin NUMBA_CACHE_DIR=/opt/fedsurv/kernels
RUN fedsurv demo --out /tmp/demo \
    && fedsurv simulate --out /tmp/large --sites 3 --patients 4000 --genes 200 \
    && fedsurv train /tmp/large/* --out /tmp/trained \
    && chmod -R a+rX /opt/fedsurv/kernels

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --user-group --home-dir /tmp fedsurv \
    && install -d -o fedsurv -g fedsurv /var/lib/fedsurv /run/fedsurv /data /results
COPY --from=build /opt/fedsurv /opt/fedsurv
COPY deploy/entrypoint.sh /opt/fedsurv/entrypoint.sh
ENV PATH=/opt/fedsurv/bin:/usr/local/bin:/usr/bin:/bin NUMBA_CACHE_DIR=/tmp/kernels PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/fedsurv
ENTRYPOINT ["/bin/sh", "/opt/fedsurv/entrypoint.sh"]

FROM runtime AS coordinator
# Publish the invitation's port to this one, which needs no privilege.
ENV FEDSURV_COORDINATOR=/var/lib/fedsurv/coordinator FEDSURV_LISTEN=0.0.0.0:8443
EXPOSE 8443
HEALTHCHECK --interval=30s --timeout=20s --start-period=30s CMD ["fedsurv", "coordinator", "status"]
CMD ["coordinator", "serve"]

FROM runtime AS site
ENV FEDSURV_SITE=/var/lib/fedsurv/site
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s CMD ["fedsurv", "site", "status"]
CMD ["site", "run"]
