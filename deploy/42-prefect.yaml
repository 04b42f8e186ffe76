# Prefect's API and UI, with the reports that it reads from the store. It runs from the flow
# runner's image, so that their versions match.
apiVersion: v1
kind: Service
metadata: {name: prefect, namespace: spinperc}
spec:
  selector: {app: prefect}
  ports: [{port: 4200}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect, namespace: spinperc}
spec:
  strategy: {type: Recreate}  # two servers would both migrate and schedule
  selector:
    matchLabels: {app: prefect}
  template:
    metadata:
      labels: {app: prefect}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: wait
          image: localhost/spinperc-flows:0.1.0
          command: [bash, -c, "until echo -n > /dev/tcp/postgres/5432; do sleep 2; done"]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: 100m, memory: 64Mi}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: prefect
          image: localhost/spinperc-flows:0.1.0
          command: [uvicorn, --factory, "spinperc_flows.server:create_app"]
          args: [--host, 0.0.0.0, --port, "4200", --log-level, warning]
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: minio}
          env:
            - {name: PREFECT_SERVER_DATABASE_DRIVER, value: postgresql+asyncpg}
            - {name: PREFECT_SERVER_DATABASE_HOST, value: postgres}
            - {name: PREFECT_SERVER_DATABASE_PORT, value: "5432"}
            - {name: PREFECT_SERVER_DATABASE_USER, value: prefect}
            - {name: PREFECT_SERVER_DATABASE_NAME, value: prefect}
            - name: PREFECT_SERVER_DATABASE_PASSWORD
              valueFrom: {secretKeyRef: {name: postgres, key: POSTGRES_PASSWORD}}
            - name: PREFECT_SERVER_API_AUTH_STRING
              valueFrom: {secretKeyRef: {name: prefect, key: PREFECT_API_AUTH_STRING}}
            - {name: PREFECT_API_BLOCKS_REGISTER_ON_START, value: "false"}
            - {name: PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT, value: "false"}
            - {name: PREFECT_UI_API_URL, value: /api}
            - {name: PREFECT_UI_STATIC_DIRECTORY, value: /tmp/ui}
          ports: [{containerPort: 4200}]
          startupProbe:
            httpGet: {path: /api/health, port: 4200}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 200
          readinessProbe:
            httpGet: {path: /api/ready, port: 4200}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /api/health, port: 4200}
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext: *restricted
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
