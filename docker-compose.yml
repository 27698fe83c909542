# A coordinator and three simulated hospitals, each with its own network, state and read-only data.
#
#   docker compose up --build --detach
#   docker compose exec coordinator fedsurv train --federation /var/lib/fedsurv/coordinator --out /results/demo
#
# The study waits for approval. In another terminal, for hospital-1, hospital-2 and hospital-3:
#
#   docker compose exec hospital-1 fedsurv site review
#   docker compose exec hospital-1 fedsurv site approve HASH
name: fedsurv-demo

x-hospital: &hospital
  extends: {file: deploy/services.yml, service: site}
  depends_on:
    coordinator: {condition: service_started}

services:
  setup:
    extends: {file: deploy/services.yml, service: coordinator}
    restart: "no"
    network_mode: none
    healthcheck: {disable: true}
    # New volumes belong to root. This runs once, and hands them over.
    user: root
    cap_add: [CHOWN, DAC_OVERRIDE]
    entrypoint: [/bin/sh, /demo-setup.sh]
    volumes:
      - ./deploy/demo-setup.sh:/demo-setup.sh:ro
      - coordinator-state:/state/coordinator
      - hospital-1-state:/state/hospital-1
      - hospital-1-data:/data/hospital-1
      - hospital-2-state:/state/hospital-2
      - hospital-2-data:/data/hospital-2
      - hospital-3-state:/state/hospital-3
      - hospital-3-data:/data/hospital-3

  coordinator:
    extends: {file: deploy/services.yml, service: coordinator}
    depends_on:
      setup: {condition: service_completed_successfully}
    networks: [hospital-1, hospital-2, hospital-3]
    volumes: ["coordinator-state:/var/lib/fedsurv", "results:/results"]

  hospital-1:
    <<: *hospital
    networks: [hospital-1]
    volumes: ["hospital-1-state:/var/lib/fedsurv", "hospital-1-data:/data/hospital-1:ro"]

  hospital-2:
    <<: *hospital
    networks: [hospital-2]
    volumes: ["hospital-2-state:/var/lib/fedsurv", "hospital-2-data:/data/hospital-2:ro"]

  hospital-3:
    <<: *hospital
    networks: [hospital-3]
    volumes: ["hospital-3-state:/var/lib/fedsurv", "hospital-3-data:/data/hospital-3:ro"]

networks:
  hospital-1: {internal: true}
  hospital-2: {internal: true}
  hospital-3: {internal: true}

volumes:
  coordinator-state:
  results:
  hospital-1-state:
  hospital-1-data:
  hospital-2-state:
  hospital-2-data:
  hospital-3-state:
  hospital-3-data:
