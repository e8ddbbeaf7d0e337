# One replica on the embedded store. Push the image and name it below, then:
#   kubectl create secret generic weir --from-literal=WEIR_TOKEN=$(openssl rand -hex 24)
#   kubectl apply -f kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: weir}
data:
  weir.yaml: |
    listen: 0.0.0.0:7700
    data_dir: /var/lib/weir
    timezone: UTC
    tokens:
      - {name: admin, role: admin, token: "${WEIR_TOKEN}"}
    jobs:
      hello: {type: command, shell: echo hello from weir}
---
apiVersion: v1
kind: Service
metadata: {name: weir}
spec:
  selector: {app: weir}
  ports:
    - {name: http, port: 7700, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: weir}
spec:
  # Before you raise this, set "store" to Redis and "files" to S3. Otherwise each
  # pod has queues of its own, and fires every schedule.
  replicas: 1
  serviceName: weir
  selector:
    matchLabels: {app: weir}
  template:
    metadata:
      labels: {app: weir}
    spec:
      terminationGracePeriodSeconds: 40 # longer than shutdown_grace
      automountServiceAccountToken: false
      shareProcessNamespace: true # reaps what command jobs leave behind
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
      containers:
        - name: weir
          image: registry.example/weir:latest
          envFrom:
            - secretRef: {name: weir}
          ports:
            - {name: http, containerPort: 7700}
          # weir checks the whole embedded store before it listens, which takes a while if that is large.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # With no subPath, an edit of the ConfigMap is reloaded.
            - {name: config, mountPath: /etc/weir}
            - {name: data, mountPath: /var/lib/weir}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: weir}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
