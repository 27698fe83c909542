# One real coordinator. docs/deployment.md has the commands.
name: fedsurv-coordinator

services:
  coordinator:
    extends: {file: services.yml, service: coordinator}
    ports: ["${FEDSURV_PORT:-443}:8443"]
    volumes:
      - state:/var/lib/fedsurv
      - results:/results

volumes:
  state:
  results:
