# Pulls the images from the registry that `make push REGISTRY=...` sent them to. List it last.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: registry
    literals:
      - REGISTRY=registry.example.org/you  # the one line to edit
    options:
      annotations: {config.kubernetes.io/local-config: "true"}
replacements:
  - source: {kind: ConfigMap, name: registry, fieldPath: data.REGISTRY}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.containers.0.image]
        options: {delimiter: /, index: 0}
      - select: {kind: Deployment}
        reject: [{name: sampler}, {name: clusters}, {name: pca}, {name: dann}]
        fieldPaths: [spec.template.spec.initContainers.0.image]
        options: {delimiter: /, index: 0}
