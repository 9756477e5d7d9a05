apiVersion: v1
kind: Service
metadata:
  name: s3
  namespace: trapline
spec:
  selector: {app.kubernetes.io/name: s3}
  ports:
    - {name: http, port: 8333}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: s3
  namespace: trapline
spec:
  serviceName: s3
  selector:
    matchLabels: {app.kubernetes.io/name: s3}
  template:
    metadata:
      labels: {app.kubernetes.io/name: s3}
    spec:
      serviceAccountName: trapline-servers
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: s3
          image: chrislusf/seaweedfs:4.18
          command: [weed]
          args:
            - server
            - -s3
            - -dir=/data
            # Only the S3 port asks for a key, so the others stay inside the pod.
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -s3.ip.bind=0.0.0.0
            - -s3.port.iceberg=0
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=1024
            - -volume.max=0
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: {name: trapline-servers, key: AWS_ACCESS_KEY_ID}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: {name: trapline-servers, key: AWS_SECRET_ACCESS_KEY}
          ports:
            - containerPort: 8333
          startupProbe:
            httpGet: {path: /healthz, port: 8333}
            failureThreshold: 60
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: 8333}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 8333}
            failureThreshold: 6
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 500Gi}
