# Nodes for a NATS that you already run, with its input streams.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recon
resources:
  - ../../base
components:
  - ../../components/namespace
  - ../../components/network-policy
configMapGenerator:
  - name: recon-settings
    behavior: merge
    literals:
      - NATS_URL=nats://nats.nats.svc:4222
