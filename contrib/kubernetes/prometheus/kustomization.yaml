# The same, scraped by the Prometheus Operator. Its pods wait for the token that both sides read:
#   kubectl -n ociperf create secret generic ociperf-token --from-literal=token="$(openssl rand -hex 32)"
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ociperf
resources:
  - ../base
  - podmonitor.yaml
patches:
  - path: token.yaml
