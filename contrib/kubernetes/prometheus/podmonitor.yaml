apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ociperf
  labels:
    app.kubernetes.io/name: ociperf
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: ociperf
  podMetricsEndpoints:
    - port: metrics
      authorization:
        credentials: {name: ociperf-token, key: token}
      # namespace, pod and container are those of the counted container.
      honorLabels: true
      relabelings:
        # Else the series of no pod would carry the names of ociperf's own.
        - {action: labeldrop, regex: namespace|pod|container}
        # The pod's address changes with each update, which would start every series anew.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
