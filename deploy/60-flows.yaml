# Registers every preset as a Prefect deployment, and runs the studies that are started from them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: flows, namespace: spinperc}
spec:
  strategy: {type: Recreate}  # a runner that starts takes every run under way for abandoned
  selector:
    matchLabels: {app: flows}
  template:
    metadata:
      labels: {app: flows}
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
          command: [bash, -c, "until echo -n > /dev/tcp/prefect/4200; do sleep 2; done"]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: 100m, memory: 64Mi}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: spinperc
          image: localhost/spinperc-flows:0.1.0
          command: [python, -m, spinperc_flows.deployments]
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: token}
            - secretRef: {name: minio}
            - secretRef: {name: prefect}
          env:
            - {name: PREFECT_API_URL, value: "http://prefect:4200/api"}
            - name: SPINPERC_THREADS
              valueFrom: {resourceFieldRef: {resource: limits.cpu}}
            - {name: OMP_NUM_THREADS, value: $(SPINPERC_THREADS)}
          startupProbe:
            exec: {command: [prefect, deployment, inspect, spinperc/quick]}
            initialDelaySeconds: 10
            timeoutSeconds: 60
            failureThreshold: 30
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext: *restricted
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
