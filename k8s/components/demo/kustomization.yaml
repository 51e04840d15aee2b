# The shop of `recon demo`: its rule in place of the base's, and a pod that plays its traffic.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - traffic.yaml
configMapGenerator:
  - name: recon-rules
    behavior: replace
    files:
      - recon.yaml  # a test keeps it equal to the rule that is built into the demo
