#!/bin/sh
# Start the tracking server: PostgreSQL for runs and users, S3 for artifacts, authentication on.
set -eu

: "${PGHOST:?name the PostgreSQL host}"
: "${PGPASSWORD:?give the PostgreSQL password}"
: "${MLFLOW_ARTIFACTS_DESTINATION:?name the S3 prefix for artifacts}"
: "${MLFLOW_AUTH_ADMIN_PASSWORD:?give the password of the user admin, 12 characters or more}"
: "${MLFLOW_FLASK_SERVER_SECRET_KEY:?give a long random key}"
: "${MLFLOW_SERVER_ALLOWED_HOSTS:?list the host:port names that clients use}"

MLFLOW_AUTH_CONFIG_PATH="$(dirname "$0")/auth.ini"
export MLFLOW_AUTH_CONFIG_PATH
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI=""
# The job runner serves MLflow's language-model features, and costs several processes.
export MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
# A port-forward makes every user local, and local users may otherwise run the assistant's tools on this host.
export MLFLOW_ENABLE_ASSISTANT_SANDBOX=true

exec mlflow server --app-name basic-auth --backend-store-uri postgresql+psycopg:// \
    --artifacts-destination "$MLFLOW_ARTIFACTS_DESTINATION" "$@"
