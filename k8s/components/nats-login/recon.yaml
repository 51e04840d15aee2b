apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recon
spec:
  template:
    spec:
      containers:
        - name: recon
          env:
            - name: NATS_USER
              value: recon
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: nats-login
                  key: recon
