apiVersion: v1
kind: Service
metadata:
  name: postgres
  namespace: trapline
spec:
  selector: {app.kubernetes.io/name: postgres}
  ports:
    - {name: tcp, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
  namespace: trapline
spec:
  serviceName: postgres
  selector:
    matchLabels: {app.kubernetes.io/name: postgres}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postgres}
    spec:
      serviceAccountName: trapline-servers
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:15.18-bookworm
          env:
            - {name: POSTGRES_USER, value: mlflow}
            # A volume's top belongs to root and holds lost+found, and initdb accepts neither.
            - {name: PGDATA, value: /var/lib/postgresql/data/mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: trapline-servers, key: PGPASSWORD}
          ports:
            - containerPort: 5432
          startupProbe:
            exec: {command: [pg_isready, --host=127.0.0.1]}
            failureThreshold: 60
            timeoutSeconds: 5
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1]}
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1]}
            failureThreshold: 6
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: sockets, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
