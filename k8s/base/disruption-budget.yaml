apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: recon
  labels:
    app.kubernetes.io/name: recon
spec:
  maxUnavailable: 1
  # While NATS is away no node is ready, which must not block the draining of a machine.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: recon
