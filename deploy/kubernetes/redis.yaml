# Leave this file out, and change SOLOIST_STORE, to use a store that you already run.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: soloist-redis
spec:
  serviceName: soloist-redis
  selector:
    matchLabels: {app.kubernetes.io/name: soloist-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: soloist-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7-alpine
          # A blank Redis met by new coordinators passes for a first start, so it must keep its data.
          args:
            - redis-server
            - --appendonly
            - "yes"
            - --maxmemory
            - 384mb
            - --maxmemory-policy
            - noeviction
            - --requirepass
            - $(REDIS_PASSWORD)
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: soloist, key: redis-password}
          readinessProbe:
            tcpSocket: {port: 6379}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: soloist-redis
spec:
  selector: {app.kubernetes.io/name: soloist-redis}
  ports:
    - {name: redis, port: 6379}
