apiVersion: apps/v1
kind: Deployment
metadata:
  name: recon-traffic
  labels:
    app.kubernetes.io/name: recon-traffic
spec:
  replicas: 1  # each is a shop of its own, with about 50 events a second
  selector:
    matchLabels:
      app.kubernetes.io/name: recon-traffic
  template:
    metadata:
      labels:
        app.kubernetes.io/name: recon-traffic
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: traffic
          image: recon:0.1.0
          args: [demo, --traffic-only]
          envFrom:
            - configMapRef:
                name: recon-settings
          resources:
            requests:
              cpu: 20m
              memory: 32Mi
            limits:
              cpu: 500m
              memory: 128Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
