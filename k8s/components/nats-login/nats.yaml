apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  template:
    spec:
      containers:
        - name: nats
          env:
            - name: RECON_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: nats-login
                  key: recon
            - name: CLIENT_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: nats-login
                  key: client
            - name: ROUTE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: nats-login
                  key: route
            # NATS parses a variable as configuration, where a password such as 12e4 is no text.
            - name: QUOTED_RECON_PASSWORD
              value: '"$(RECON_PASSWORD)"'
            - name: QUOTED_CLIENT_PASSWORD
              value: '"$(CLIENT_PASSWORD)"'
            - name: QUOTED_ROUTE_PASSWORD
              value: '"$(ROUTE_PASSWORD)"'
            - name: ROUTES
              value: >-
                ["nats://route:$(ROUTE_PASSWORD)@nats-0.nats-servers:6222",
                "nats://route:$(ROUTE_PASSWORD)@nats-1.nats-servers:6222",
                "nats://route:$(ROUTE_PASSWORD)@nats-2.nats-servers:6222"]
