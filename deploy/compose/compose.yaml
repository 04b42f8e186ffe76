# The stack of deploy/ on one Docker host. `make deploy/compose/.env` generates its secrets.
name: spinperc

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: ["/tmp:mode=1777"]

x-store: &store
  SPINPERC_S3_ENDPOINT: http://minio:9000
  SPINPERC_S3_ACCESS_KEY: spinperc
  SPINPERC_S3_SECRET_KEY: ${MINIO_PASSWORD:?run make deploy/compose/.env}

x-settings: &settings
  <<: *store
  SPINPERC_TOKEN: ${SPINPERC_TOKEN:?run make deploy/compose/.env}
  SPINPERC_SAMPLER_ADDRESS: dns:///sampler:8500
  SPINPERC_CLUSTERS_ADDRESS: dns:///clusters:8500
  SPINPERC_PCA_ADDRESS: dns:///pca:8500
  SPINPERC_DANN_ADDRESS: dns:///dann:8500
  SPINPERC_FAN_OUT: "16"

x-service: &service
  <<: *hardened
  environment: *settings
  stop_grace_period: 30s
  depends_on: [minio]

services:
  minio:
    <<: *hardened  # as root, which owns a new volume, but with no capabilities
    image: docker.io/pgsty/silo:RELEASE.2026-10-26T00-00-00Z
    command: [server, --address, ":9000", --json, /data]
    environment:
      HOME: /tmp
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
      MINIO_ROOT_USER: spinperc
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?run make deploy/compose/.env}
    volumes: ["minio:/data"]

  postgres:
    <<: *hardened
    image: docker.io/library/postgres:17
    user: "999:999"
    environment:
      POSTGRES_USER: prefect
      POSTGRES_DB: prefect
      POSTGRES_INITDB_ARGS: --auth=scram-sha-256
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make deploy/compose/.env}
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      start_period: 2m

  prefect:
    <<: *hardened
    image: localhost/spinperc-flows:0.1.0
    entrypoint: [uvicorn, --factory, "spinperc_flows.server:create_app"]
    command: [--host, 0.0.0.0, --port, "4200", --log-level, warning]
    environment:
      <<: *store
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: postgres
      PREFECT_SERVER_DATABASE_PORT: "5432"
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: ${POSTGRES_PASSWORD:?run make deploy/compose/.env}
      PREFECT_SERVER_API_AUTH_STRING: spinperc:${PREFECT_PASSWORD:?run make deploy/compose/.env}
      PREFECT_API_BLOCKS_REGISTER_ON_START: "false"
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_UI_API_URL: /api
      PREFECT_UI_STATIC_DIRECTORY: /tmp/ui
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, bash, -c, "echo -n > /dev/tcp/127.0.0.1/4200"]
      interval: 5s
      start_period: 5m

  sampler:
    <<: *service
    image: localhost/spinperc-sampler:0.1.0
    command: [serve, sampler, --host, 0.0.0.0, --port, "8500", --metrics-port, "9500"]

  clusters:
    <<: *service
    image: localhost/spinperc-clusters:0.1.0
    command: [serve, clusters, --host, 0.0.0.0, --port, "8500", --metrics-port, "9500"]

  pca:
    <<: *service
    image: localhost/spinperc-pca:0.1.0
    command: [serve, pca, --host, 0.0.0.0, --port, "8500", --metrics-port, "9500"]

  dann:
    <<: *service
    image: localhost/spinperc-dann:0.1.0
    command: [serve, dann, --host, 0.0.0.0, --port, "8500", --metrics-port, "9500"]
    ports: ["127.0.0.1:8500:8500"]

  flows:
    <<: *hardened
    image: localhost/spinperc-flows:0.1.0
    entrypoint: [python, -m, spinperc_flows.deployments]
    environment:
      <<: *settings
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: spinperc:${PREFECT_PASSWORD:?run make deploy/compose/.env}
    depends_on:
      prefect: {condition: service_healthy}

volumes:
  minio:
  postgres:
