# Three NATS servers with JetStream, which flush each write to disk before they acknowledge it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
configMapGenerator:
  - name: nats
    files:
      - nats.conf
      - clients.conf
      - routes.conf
patches:
  # A new NATS has no input streams.
  - target:
      kind: StatefulSet
      name: recon
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --create-streams
