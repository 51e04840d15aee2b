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
    # Webhooks and repair requests: HTTPS to anywhere, and any port nearby.
    - ports:
        - {protocol: TCP, port: 443}
    - to:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              recon-webhooks: allowed
