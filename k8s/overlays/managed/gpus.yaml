# Arms train side by side. This bounds what a long list of them can take from the GPU pool.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: trapline-gpus
  namespace: trapline-runs
spec:
  hard:
    requests.nvidia.com/gpu: "8"
