# The four gRPC services. They are one List so that the later ones can share the first's anchors.
# Each Service is headless: its name resolves to every ready pod, and the client balances over them.
# No Deployment states its replicas, so an apply undoes neither an autoscaler nor `kubectl scale`.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Service
    metadata: {name: sampler, namespace: spinperc}
    spec:
      clusterIP: None
      selector: {app: sampler}
      ports: &service-ports
        - {name: grpc, port: 8500, appProtocol: grpc}
        - {name: metrics, port: 9500}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: sampler, namespace: spinperc}
    spec:
      selector:
        matchLabels: {app: sampler}
      template:
        metadata:
          labels: {app: sampler, role: service}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          terminationGracePeriodSeconds: 60
          securityContext: &non-root
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: spinperc
              image: localhost/spinperc-sampler:0.1.0
              args: [serve, sampler, --host, 0.0.0.0, --port, "8500", --metrics-port, "9500"]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {cpu: "2", memory: 3Gi}
              envFrom: &settings
                - configMapRef: {name: settings}
                - secretRef: {name: token}
                - secretRef: {name: minio}
              env: &threads
                - name: SPINPERC_THREADS
                  valueFrom: {resourceFieldRef: {resource: limits.cpu}}
                - {name: OMP_NUM_THREADS, value: $(SPINPERC_THREADS)}
              ports: &ports
                - {name: grpc, containerPort: 8500}
                - {name: metrics, containerPort: 9500}
              startupProbe: &startup
                {grpc: {port: 8500}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
              readinessProbe: &readiness {grpc: {port: 8500}, timeoutSeconds: 10}
              livenessProbe: &liveness {grpc: {port: 8500}, timeoutSeconds: 10, failureThreshold: 12}
              securityContext: &restricted
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts: &mounts [{name: tmp, mountPath: /tmp}]
          volumes: &volumes [{name: tmp, emptyDir: {}}]

  - apiVersion: v1
    kind: Service
    metadata: {name: clusters, namespace: spinperc}
    spec:
      clusterIP: None
      selector: {app: clusters}
      ports: *service-ports
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: clusters, namespace: spinperc}
    spec:
      selector:
        matchLabels: {app: clusters}
      template:
        metadata:
          labels: {app: clusters, role: service}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          terminationGracePeriodSeconds: 60
          securityContext: *non-root
          containers:
            - name: spinperc
              image: localhost/spinperc-clusters:0.1.0
              args: [serve, clusters, --host, 0.0.0.0, --port, "8500", --metrics-port, "9500"]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {cpu: "2", memory: 3Gi}
              envFrom: *settings
              env: *threads
              ports: *ports
              startupProbe: *startup
              readinessProbe: *readiness
              livenessProbe: *liveness
              securityContext: *restricted
              volumeMounts: *mounts
          volumes: *volumes

  - apiVersion: v1
    kind: Service
    metadata: {name: pca, namespace: spinperc}
    spec:
      clusterIP: None
      selector: {app: pca}
      ports: *service-ports
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: pca, namespace: spinperc}
    spec:
      selector:
        matchLabels: {app: pca}
      template:
        metadata:
          labels: {app: pca, role: service}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          terminationGracePeriodSeconds: 60
          securityContext: *non-root
          containers:
            - name: spinperc
              image: localhost/spinperc-pca:0.1.0
              args: [serve, pca, --host, 0.0.0.0, --port, "8500", --metrics-port, "9500"]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {cpu: "2", memory: 4Gi}
              envFrom: *settings
              env: *threads
              ports: *ports
              startupProbe: *startup
              readinessProbe: *readiness
              livenessProbe: *liveness
              securityContext: *restricted
              volumeMounts: *mounts
          volumes: *volumes

  - apiVersion: v1
    kind: Service
    metadata: {name: dann, namespace: spinperc}
    spec:
      clusterIP: None
      selector: {app: dann}
      ports: *service-ports
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: dann, namespace: spinperc}
    spec:
      selector:
        matchLabels: {app: dann}
      template:
        metadata:
          labels: {app: dann, role: service}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          terminationGracePeriodSeconds: 60
          securityContext: *non-root
          containers:
            - name: spinperc
              image: localhost/spinperc-dann:0.1.0
              args: [serve, dann, --host, 0.0.0.0, --port, "8500", --metrics-port, "9500"]
              resources:
                requests: {cpu: 100m, memory: 1Gi}
                limits: {cpu: "2", memory: 6Gi}
              envFrom: *settings
              env: *threads
              ports: *ports
              startupProbe: *startup
              readinessProbe: *readiness
              livenessProbe: *liveness
              securityContext: *restricted
              volumeMounts: *mounts
          volumes: *volumes
