apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ociperf
resources:
  - namespace.yaml
  - daemonset.yaml
# A change of the settings changes the ConfigMap's name, and so rolls the pods.
configMapGenerator:
  - name: ociperf
    files:
      - ociperf.conf
