# Nodes and NATS. It needs no operator, metrics server or Secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recon
resources:
  - ../../base
components:
  - ../../components/namespace
  - ../../components/nats
  - ../../components/network-policy
