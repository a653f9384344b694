# kubectl apply -k contrib/kubernetes; docs/guides/kubernetes.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
