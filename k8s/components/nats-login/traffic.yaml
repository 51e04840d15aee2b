apiVersion: apps/v1
kind: Deployment
metadata:
  name: recon-traffic
spec:
  template:
    spec:
      containers:
        - name: traffic
          env:
            - name: NATS_USER
              value: client
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: nats-login
                  key: client
