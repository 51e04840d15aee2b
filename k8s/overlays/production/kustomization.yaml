# Nodes and NATS, with alerts and an autoscaler.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recon
resources:
  - ../../base
components:
  - ../../components/namespace
  - ../../components/nats
  - ../../components/network-policy
  - ../../components/monitoring
  - ../../components/autoscaler
