# A managed database and bucket, and GPU training in the Kubeflow profile trapline-runs.
# Replace every "example", and the profile's name if yours differs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - gpus.yaml
images:
  - name: trapline-mlflow
    newName: registry.example.org/trapline-mlflow
replicas:
  - {name: mlflow, count: 2}
configMapGenerator:
  - name: trapline-servers
    namespace: trapline
    behavior: merge
    literals:
      - AWS_ENDPOINT_URL=
      - MLFLOW_ARTIFACTS_DESTINATION=s3://example-trapline/mlflow
      - PGHOST=postgres.example.org
      - PGSSLMODE=require
patches:
  - target: {kind: ConfigMap, name: trapline}
    patch: |
      - {op: replace, path: /data/AWS_ENDPOINT_URL, value: ""}
      - {op: replace, path: /data/TRAPLINE_STORE, value: "s3://example-trapline/store"}
  - target: {namespace: kubeflow}
    patch: |
      - {op: replace, path: /metadata/namespace, value: trapline-runs}
  - target: {kind: NetworkPolicy, name: mlflow-and-s3}
    patch: |
      - op: replace
        path: /spec/ingress/0/from/0/namespaceSelector/matchLabels
        value: {kubernetes.io/metadata.name: trapline-runs}
  - target: {kind: NetworkPolicy, name: clients}
    patch: |
      - {op: add, path: /spec/egress/-, value: {ports: [{port: 443}, {port: 5432}]}}
  - target: {name: "postgres|s3"}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: any}
