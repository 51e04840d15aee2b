# Creates the overlay's namespace, and has it refuse pods that are not restricted.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - namespace.yaml
