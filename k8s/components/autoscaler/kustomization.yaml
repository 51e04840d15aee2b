# Three to eight nodes, by CPU. It needs the cluster's metrics server.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - autoscaler.yaml
patches:
  # Otherwise each apply would undo the autoscaler's work.
  - target:
      kind: StatefulSet
      name: recon
    patch: |-
      - op: remove
        path: /spec/replicas
