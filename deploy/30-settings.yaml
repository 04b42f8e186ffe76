# spinperc's pods read these when they start. docs/deployment.md lists them all.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: spinperc}
data:
  SPINPERC_S3_ENDPOINT: http://minio:9000
  SPINPERC_SAMPLER_ADDRESS: dns:///sampler:8500
  SPINPERC_CLUSTERS_ADDRESS: dns:///clusters:8500
  SPINPERC_PCA_ADDRESS: dns:///pca:8500
  SPINPERC_DANN_ADDRESS: dns:///dann:8500
  # Four replicas of two threads run three calls each, and one replica can queue all sixteen.
  SPINPERC_FAN_OUT: "16"
  # A pod that moves may first have to pull its image.
  SPINPERC_PATIENCE_SECONDS: "600"
  # Less than the pods' terminationGracePeriodSeconds.
  SPINPERC_DRAIN_SECONDS: "50"
