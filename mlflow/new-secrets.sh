#!/bin/sh
# Write random passwords to .env beside this script, unless it exists: the database keeps its first ones.
set -eu
file="$(dirname "$0")/.env"
if [ -e "$file" ]; then
    echo "Keeping $file."
    exit
fi

secrets="MLFLOW_TRACKING_USERNAME=trapline
TRAPLINE_GIT_TOKEN=
TRAPLINE_WEBHOOK_URL="
for name in AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY MLFLOW_AUTH_ADMIN_PASSWORD MLFLOW_FLASK_SERVER_SECRET_KEY \
    MLFLOW_TRACKING_PASSWORD PGPASSWORD; do
    secrets="$secrets
$name=$(openssl rand -hex 20)"
done
umask 077
echo "$secrets" >"$file"
echo "Wrote $file. Keep a copy of it somewhere safe."
