# An S3 store outside the cluster, in place of MinIO. Its address and keys come from the secret
# `s3`, which you create: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [network.yaml]
patches:
  - target: {kind: StatefulSet|Service|NetworkPolicy, name: minio}
    patch: "{$patch: delete, kind: any, metadata: {name: any}}"
  - target: {kind: Deployment, name: sampler|clusters|pca|dann|flows}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/envFrom/2/secretRef/name, value: minio}
      - {op: replace, path: /spec/template/spec/containers/0/envFrom/2/secretRef/name, value: s3}
  - target: {kind: Deployment, name: prefect}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/envFrom/1/secretRef/name, value: minio}
      - {op: replace, path: /spec/template/spec/containers/0/envFrom/1/secretRef/name, value: s3}
