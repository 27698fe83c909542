# One real site. It publishes no port. docs/deployment.md has the commands.
name: fedsurv-site

services:
  site:
    extends: {file: services.yml, service: site}
    environment: [HTTPS_PROXY, NO_PROXY]
    volumes:
      - state:/var/lib/fedsurv
      - type: bind
        source: ${FEDSURV_DATA:?set it to the folder that holds the cohorts and invitation.toml}
        target: /data
        read_only: true

volumes:
  state:
