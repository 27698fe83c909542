# From the project's root: docker build -f deploy/coordinator.Dockerfile -t fedsurv-coordinator .

# Any Debian image with Python 3.11 or newer.
ARG BASE=python:3.12-slim
FROM ${BASE}
COPY . /source
RUN sh /source/deploy/build-image.sh coordinator
USER 10001:10001
WORKDIR /var/lib/fedsurv
ENV NUMBA_CACHE_DIR=/tmp/kernels PYTHONUNBUFFERED=1
ENTRYPOINT ["/bin/sh", "/opt/fedsurv/entrypoint.sh"]

# Publish the invitation's port to this one, which needs no privilege.
ENV FEDSURV_COORDINATOR=/var/lib/fedsurv/coordinator FEDSURV_LISTEN=0.0.0.0:8443
EXPOSE 8443
HEALTHCHECK --interval=30s --timeout=20s --start-period=30s CMD ["fedsurv", "coordinator", "status"]
CMD ["coordinator", "serve"]
