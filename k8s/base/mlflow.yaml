apiVersion: v1
kind: Service
metadata:
  name: mlflow
  namespace: trapline
spec:
  selector: {app.kubernetes.io/name: mlflow}
  ports:
    - {name: http, port: 5000}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
  namespace: trapline
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mlflow}
    spec:
      serviceAccountName: trapline-servers
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mlflow
          image: trapline-mlflow:0.1.0
          envFrom:
            - configMapRef: {name: trapline-servers}
            - secretRef: {name: trapline-servers}
          ports:
            - containerPort: 5000
          startupProbe:
            httpGet: {path: /health, port: 5000}
            failureThreshold: 60
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: 5000}
            failureThreshold: 6
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
# Creates the bucket and the pipeline's MLflow user, trying again until the servers are up.
apiVersion: batch/v1
kind: Job
metadata:
  name: prepare
  namespace: trapline
spec:
  backoffLimit: 20
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels: {app.kubernetes.io/name: prepare}
    spec:
      restartPolicy: OnFailure
      serviceAccountName: trapline-servers
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: prepare
          image: trapline-mlflow:0.1.0
          command: [python, /opt/mlflow/prepare.py]
          env:
            - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
          envFrom:
            - configMapRef: {name: trapline-servers}
            - secretRef: {name: trapline-servers}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
