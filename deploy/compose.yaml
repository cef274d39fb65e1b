# A whole lab on one machine. Secrets come from .env: see env.example and docs/guides/lab.md.
name: faultwright

x-faultwright: &faultwright
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# A job runs at every `up`, and exits. `up --wait` accepts the exit only if
# another service depends on the job with service_completed_successfully.
x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.30.6
  init: true
  restart: "no"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["./temporal:/deploy:ro"]

services:
  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?set it in .env}
      FAULTWRIGHT_DB_PASSWORD: ${FAULTWRIGHT_DB_PASSWORD:?set it in .env}
    command: [postgres, -c, max_connections=300]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      # Check over TCP, because PostgreSQL does not listen there until the databases have been made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      retries: 60

  temporal-schema:
    <<: *temporal-job
    command: [sh, /deploy/schema.sh]
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?set it in .env}

  temporal:
    # Change this version and that of admin-tools together. Temporal cannot skip a minor version.
    image: temporalio/server:1.30.6
    restart: unless-stopped
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?set it in .env}
      # Temporal stores this number at its first start, and ignores a later change.
      NUM_HISTORY_SHARDS: "4"
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/dynamic-config.yaml
    volumes: ["./temporal:/deploy:ro"]
    ports: ["127.0.0.1:7233:7233"]
    healthcheck:
      # The image has no Temporal client, so this checks only the port. temporal-namespace waits for answers.
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
      retries: 60

  temporal-namespace:
    <<: *temporal-job
    command: [sh, /deploy/namespace.sh]
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: faultwright

  temporal-ui:
    image: temporalio/ui:2.51.0
    restart: unless-stopped
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: faultwright
      # The UI asks for no token and records no name, so it may only read.
      TEMPORAL_DISABLE_WRITE_ACTIONS: "true"
    ports: ["127.0.0.1:8233:8080"]

  collector:
    image: otel/opentelemetry-collector-contrib:0.137.0
    restart: unless-stopped
    volumes: ["./collector.yaml:/etc/otelcol-contrib/config.yaml:ro"]
    ports: ["127.0.0.1:4318:4318", "127.0.0.1:8889:8889"]

  service:
    <<: *faultwright
    command: [serve, --host, 0.0.0.0]
    depends_on:
      temporal-namespace: {condition: service_completed_successfully}
    environment:
      FAULTWRIGHT_DATABASE_URL: postgresql://faultwright:${FAULTWRIGHT_DB_PASSWORD:?set it in .env}@postgres/faultwright
      FAULTWRIGHT_TEMPORAL_ADDRESS: temporal:7233
      FAULTWRIGHT_TEMPORAL_NAMESPACE: faultwright
      FAULTWRIGHT_TEMPORAL_UI: http://127.0.0.1:8233
      FAULTWRIGHT_TEMPORAL_UI_READ_ONLY: "true"
      FAULTWRIGHT_PUBLIC_URL: ${FAULTWRIGHT_PUBLIC_URL:-http://127.0.0.1:8765}
      FAULTWRIGHT_ADMIN_TOKEN: ${FAULTWRIGHT_ADMIN_TOKEN:?set it in .env}
      FAULTWRIGHT_SECRET_KEY: ${FAULTWRIGHT_SECRET_KEY:?set it in .env}
      FAULTWRIGHT_WEBHOOK_SECRET: ${FAULTWRIGHT_WEBHOOK_SECRET:?set it in .env}
      FAULTWRIGHT_WEBHOOK_ALLOW: ${FAULTWRIGHT_WEBHOOK_ALLOW:-}
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    ports: ["127.0.0.1:8765:8765"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/readyz')"]
      interval: 10s
      start_period: 1m

  # The worker needs a token from the running service, so start it afterwards: docker compose up -d worker
  worker:
    <<: *faultwright
    profiles: [worker]
    command: [worker]
    depends_on:
      service: {condition: service_healthy}
    stop_grace_period: 11m
    environment:
      FAULTWRIGHT_SERVER: http://service:8765
      FAULTWRIGHT_TOKEN: ${FAULTWRIGHT_WORKER_TOKEN:-}
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    volumes: ["worker:/var/lib/faultwright"]

volumes:
  postgres:
  worker:
