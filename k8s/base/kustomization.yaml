apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
# A generated name ends in a hash of the content, so a change restarts the nodes, one at a time.
configMapGenerator:
  - name: recon-rules
    files:
      - recon.yaml
  - name: recon-settings
    literals:
      - NATS_URL=nats://nats:4222
      - RECON_HTTP_HOST=recon,*.svc,*.svc.cluster.local
