apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: recon
  labels:
    app.kubernetes.io/name: recon
spec:
  jobLabel: app.kubernetes.io/name  # the alerts and the dashboard expect job="recon"
  selector:
    matchLabels:
      app.kubernetes.io/name: recon
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
      relabelings:
        # A pod keeps its name through a restart, but not its address.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_name]
          targetLabel: instance
