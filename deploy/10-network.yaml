# Nothing passes but name look-ups and what the policies below allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny, namespace: spinperc}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # Within the namespace, the receiver's policy decides.
    - to: [{podSelector: {}}]
---
# The API server's address and port differ from cluster to cluster, and no selector names it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: secrets, namespace: spinperc}
spec:
  podSelector: {matchLabels: {app: secrets}}
  policyTypes: [Egress]
  egress: [{}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: minio, namespace: spinperc}
spec:
  podSelector: {matchLabels: {app: minio}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {role: service}}
        - podSelector: {matchLabels: {app: flows}}
        - podSelector: {matchLabels: {app: prefect}}
      ports: [{port: 9000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: postgres, namespace: spinperc}
spec:
  podSelector: {matchLabels: {app: postgres}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app: prefect}}}]
      ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: prefect, namespace: spinperc}
spec:
  podSelector: {matchLabels: {app: prefect}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app: flows}}}]
      ports: [{port: 4200}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: services, namespace: spinperc}
spec:
  podSelector: {matchLabels: {role: service}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app: flows}}
        - namespaceSelector: {matchLabels: {spinperc/client: "true"}}
      ports: [{port: 8500}]
    - from: [{namespaceSelector: {matchLabels: {spinperc/monitoring: "true"}}}]
      ports: [{port: 9500}]
