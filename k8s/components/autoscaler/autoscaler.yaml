apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: recon
  labels:
    app.kubernetes.io/name: recon
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: recon
  minReplicas: 3
  maxReplicas: 8  # a node beyond a rule's `shards` would be a spare
  metrics:
    - type: ContainerResource
      containerResource:
        name: cpu
        container: recon
        target:
          type: Utilization
          averageUtilization: 80
  # Moving shards costs CPU itself, so each step gets time to settle.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120
      policies:
        - type: Pods
          value: 2
          periodSeconds: 120
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - type: Pods
          value: 1
          periodSeconds: 300
