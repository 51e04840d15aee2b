# Passwords for the nats component, after which it is listed. The pods wait for a Secret named
# nats-login with the keys recon, client and route.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: nats
    behavior: merge
    files:
      - clients.conf
      - routes.conf
patches:
  - path: nats.yaml
  - path: recon.yaml
  - target:
      kind: Deployment
      name: recon-traffic
    path: traffic.yaml
