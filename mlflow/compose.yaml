# MLflow, PostgreSQL and an S3 store for a lab with one server. Only this machine can reach them.
#   mlflow/new-secrets.sh && docker compose -f mlflow/compose.yaml up --detach --build
name: trapline

x-s3: &s3
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?run mlflow/new-secrets.sh}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?run mlflow/new-secrets.sh}

x-mlflow: &mlflow
  AWS_DEFAULT_REGION: us-east-1
  AWS_ENDPOINT_URL: http://s3:8333
  MLFLOW_ARTIFACTS_DESTINATION: s3://trapline/mlflow
  MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_AUTH_ADMIN_PASSWORD:?run mlflow/new-secrets.sh}

x-image: &image
  build:
    context: ..
    dockerfile: mlflow/Dockerfile

services:
  postgres:
    image: postgres:15.18-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${PGPASSWORD:?run mlflow/new-secrets.sh}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 5s
      retries: 20

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [weed]
    command:
      - server
      - -s3
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment: *s3
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]

  mlflow:
    <<: *image
    restart: unless-stopped
    environment:
      <<: [*s3, *mlflow]
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?run mlflow/new-secrets.sh}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:5000,127.0.0.1:5000
      PGHOST: postgres
      PGUSER: mlflow
      PGPASSWORD: ${PGPASSWORD:?run mlflow/new-secrets.sh}
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_started}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      retries: 30

  prepare:
    <<: *image
    restart: on-failure:10
    command: [python, /opt/mlflow/prepare.py]
    environment:
      <<: [*s3, *mlflow]
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: ${MLFLOW_TRACKING_USERNAME:?run mlflow/new-secrets.sh}
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?run mlflow/new-secrets.sh}
    depends_on:
      mlflow: {condition: service_healthy}

volumes:
  postgres:
  s3:
