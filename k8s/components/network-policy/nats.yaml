# Without the nats component this selects no pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
  labels:
    app.kubernetes.io/name: nats
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: nats
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              recon-nats: allowed
      ports:
        - {protocol: TCP, port: 4222}
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: nats
      ports:
        - {protocol: TCP, port: 6222}
  egress:
    # DNS, at any address, since a cache on the machine is no pod.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: nats
      ports:
        - {protocol: TCP, port: 6222}
