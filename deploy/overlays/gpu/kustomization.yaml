# One NVIDIA GPU each for the sampler and the DANN.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: localhost/spinperc-sampler, newName: localhost/spinperc-sampler-gpu}
  - {name: localhost/spinperc-dann, newName: localhost/spinperc-dann-gpu}
patches:
  - target: {kind: Deployment, name: sampler|dann}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any}
      spec:
        # The old pod must free its GPU first. A rolling update with maxUnavailable: 1 would do
        # that too, but would count as Available with no pod.
        strategy: {type: Recreate}
        template:
          spec:
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            containers:
              - name: spinperc
                env: [{name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}]
                resources:
                  limits: {nvidia.com/gpu: 1, memory: 12Gi}
  # More replicas would need more GPUs. Raise this if the cluster has them.
  - target: {kind: HorizontalPodAutoscaler, name: sampler|dann}
    patch: |
      - {op: replace, path: /spec/maxReplicas, value: 1}
