# Nodes, NATS and the demo's shop, to look at and to try the failover drill on.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recon-demo
resources:
  - ../../base
components:
  - ../../components/namespace
  - ../../components/nats
  - ../../components/network-policy
  - ../../components/demo
