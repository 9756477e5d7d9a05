# Everything inside one small cluster, beside a standalone Kubeflow Pipelines in the namespace kubeflow.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
images:
  - name: trapline-mlflow
    newName: registry.example.org/trapline-mlflow
patches:
  - target: {kind: StatefulSet, name: s3}
    patch: |
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 200Gi}
  - target: {kind: "Deployment|StatefulSet"}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 100m}
