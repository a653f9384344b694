apiVersion: v1
kind: Namespace
metadata:
  name: ociperf
  labels:
    # The stricter levels allow neither the host's pids nor its folders.
    pod-security.kubernetes.io/enforce: privileged
