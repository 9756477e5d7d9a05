#!/usr/bin/env bash
# Copy a file of secrets into the cluster. The pipeline's pods get neither the database's nor the admin's password.
set -euo pipefail
file=${1:?usage: apply-secrets.sh FILE NAMESPACE_OF_THE_RUNS}
runs=${2:?usage: apply-secrets.sh FILE NAMESPACE_OF_THE_RUNS}

apply() {
    local values
    values=$(tr -d '\r' <"$file" | grep -E "^($3)[A-Z_]*=")
    kubectl --namespace "$1" create secret generic "$2" --from-env-file=/dev/stdin --dry-run=client --output=yaml \
        <<<"$values" | kubectl apply --server-side --filename -
}

apply trapline trapline-servers 'AWS_|MLFLOW_|PG'
apply "$runs" trapline 'AWS_|MLFLOW_TRACKING_|TRAPLINE_'
