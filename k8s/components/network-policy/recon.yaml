apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: recon
  labels:
    app.kubernetes.io/name: recon
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: recon
  policyTypes: [Ingress, Egress]
  ingress:
    # Scrapes and the API. The kubelet's probes need no rule.
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
        - namespaceSelector:
            matchLabels:
              recon-http: allowed
      ports:
        - {protocol: TCP, port: 8640}
  egress:
    # DNS, at any address, since a cache on the machine is no pod.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    # NATS, in this cluster or outside.
    - ports:
        - {protocol: TCP, port: 4222}
    # PostgreSQL, Kafka and a schema registry, at their usual ports.
    - ports:
        - {protocol: TCP, port: 5432}
        - {protocol: TCP, port: 9092, endPort: 9098}
        - {protocol: TCP, port: 8081}
    # Webhooks, repair requests and S3: HTTPS to anywhere, and any port nearby.
    - ports:
        - {protocol: TCP, port: 443}
    - to:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              recon-webhooks: allowed
