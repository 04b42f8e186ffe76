# A policy cannot name a host. Add `to: [{ipBlock: {cidr: ...}}]` if the store's addresses are known.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: s3, namespace: spinperc}
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: In, values: [sampler, clusters, pca, dann, flows, prefect]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}, {port: 9000}]
