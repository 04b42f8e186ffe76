# `kubectl apply -f deploy/` applies these files in name order. See docs/deployment.md.
apiVersion: v1
kind: Namespace
metadata:
  name: spinperc
  labels:
    pod-security.kubernetes.io/enforce: restricted
    # `enforce` looks at pods alone. This tells whoever applies a Deployment that its pods will fail.
    pod-security.kubernetes.io/warn: restricted
