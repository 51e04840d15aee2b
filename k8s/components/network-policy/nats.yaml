# Without the nats component this selects no pod: NATS's Helm chart has the name, but not part-of.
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
      app.kubernetes.io/part-of: recon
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
              app.kubernetes.io/part-of: recon
      ports:
        - {protocol: TCP, port: 6222}
    # For NATS's exporter.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - {protocol: TCP, port: 8222}
  egress:
    # DNS, at any address, since a cache on the machine is no pod.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: nats
              app.kubernetes.io/part-of: recon
      ports:
        - {protocol: TCP, port: 6222}
