"""MLflow: runs, model versions and the promotion gate."""
