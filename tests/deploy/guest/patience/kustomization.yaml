# Emulated pods are slow, so their probes come less often, and they and Prefect wait longer.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {name: sampler|clusters|pca|dann|prefect|flows, kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/startupProbe/periodSeconds, value: 20}
      - {op: add, path: /spec/template/spec/containers/0/startupProbe/timeoutSeconds, value: 600}
  - target: {name: sampler|clusters|pca|dann|prefect|minio|postgres, kind: Deployment|StatefulSet}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/periodSeconds, value: 30}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/timeoutSeconds, value: 120}
  - target: {name: sampler|clusters|pca|dann|prefect|minio, kind: Deployment|StatefulSet}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/livenessProbe/periodSeconds, value: 60}
      - {op: add, path: /spec/template/spec/containers/0/livenessProbe/timeoutSeconds, value: 120}
  # This probe starts Python, which would take half the emulator from the pod that it waits for.
  - target: {name: flows, kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/startupProbe/initialDelaySeconds, value: 300}
  # So that the kernels which `make check-images` compiled serve here too.
  - target: {name: settings, kind: ConfigMap}
    patch: |
      - {op: add, path: /data/NUMBA_CPU_NAME, value: generic}
  - target: {name: settings, kind: ConfigMap}
    patch: |
      - {op: add, path: /data/PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT, value: "600"}
      - {op: add, path: /data/PREFECT_SERVER_DATABASE_TIMEOUT, value: "600"}
      - {op: add, path: /data/PREFECT_SERVER_DATABASE_SQLALCHEMY_POOL_TIMEOUT, value: "600"}
      - {op: add, path: /data/PREFECT_API_REQUEST_TIMEOUT, value: "600"}
      - {op: add, path: /data/PREFECT_RUNNER_POLL_FREQUENCY, value: "60"}
  # Prefect's housekeeping, which no study waits for, would fill an emulated core.
  - target: {name: settings, kind: ConfigMap}
    patch: |
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_CANCELLATION_CLEANUP_ENABLED, value: "false"}
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_CLEANUP_RECONCILER_ENABLED, value: "false"}
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED, value: "false"}
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_FOREMAN_ENABLED, value: "false"}
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_LATE_RUNS_ENABLED, value: "false"}
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_PAUSE_EXPIRATIONS_ENABLED, value: "false"}
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_REPOSSESSOR_ENABLED, value: "false"}
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_SCHEDULER_ENABLED, value: "false"}
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_ENABLED, value: "false"}
      - {op: add, path: /data/PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED, value: "false"}
