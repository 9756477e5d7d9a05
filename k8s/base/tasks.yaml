# What the pipeline's pods need, in the namespace where Kubeflow runs them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: trapline
  namespace: kubeflow
data:
  AWS_DEFAULT_REGION: us-east-1
  AWS_ENDPOINT_URL: http://s3.trapline.svc:8333
  MLFLOW_TRACKING_URI: http://mlflow.trapline.svc:5000
  TRAPLINE_STORE: s3://trapline/store
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trapline-runner
  namespace: kubeflow
---
# trapline's own code never calls Kubernetes. These rights are for Argo's executor and Kubeflow's driver and launcher.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trapline-runner
  namespace: kubeflow
rules:
  - {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kfp-launcher], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [mlpipeline-minio-artifact], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trapline-runner
  namespace: kubeflow
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trapline-runner}
subjects:
  - {kind: ServiceAccount, name: trapline-runner}
