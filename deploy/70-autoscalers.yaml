# They need metrics-server; without it each service stays at one replica. The target is in cores,
# not in a share of the request, since the requests are small enough for a laptop's cluster.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: sampler, namespace: spinperc}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sampler}
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: AverageValue, averageValue: "1"}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: clusters, namespace: spinperc}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: clusters}
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: AverageValue, averageValue: "1"}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: dann, namespace: spinperc}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: dann}
  maxReplicas: 3
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: AverageValue, averageValue: "1"}}
