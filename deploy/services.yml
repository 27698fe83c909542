# What every compose file's sites and coordinators extend.
services:
  confined:
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  site:
    extends: confined
    build: {context: .., dockerfile: deploy/site.Dockerfile}

  coordinator:
    extends: confined
    build: {context: .., dockerfile: deploy/coordinator.Dockerfile}
