# Limits who reaches the nodes and NATS, and what they reach. Another namespace is let in by a
# label: recon-http=allowed for the API, recon-nats=allowed for NATS. One that takes webhooks on a
# port other than 443 needs recon-webhooks=allowed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - recon.yaml
  - nats.yaml
