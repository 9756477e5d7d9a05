apiVersion: v1
kind: Namespace
metadata:
  name: trapline
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# The servers never call Kubernetes, so their account has no role and no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trapline-servers
  namespace: trapline
automountServiceAccountToken: false
