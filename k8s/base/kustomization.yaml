apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - mlflow.yaml
  - postgres.yaml
  - s3.yaml
  - network.yaml
  - tasks.yaml
configMapGenerator:
  - name: trapline-servers
    namespace: trapline
    literals:
      - AWS_DEFAULT_REGION=us-east-1
      - AWS_ENDPOINT_URL=http://s3:8333
      - MLFLOW_ARTIFACTS_DESTINATION=s3://trapline/mlflow
      # MLflow answers 403 to any other Host header. Add your ingress's name here.
      - MLFLOW_SERVER_ALLOWED_HOSTS=mlflow:5000,mlflow.trapline.svc:5000,localhost:5000,127.0.0.1:5000
      - PGDATABASE=mlflow
      - PGHOST=postgres
      - PGUSER=mlflow
