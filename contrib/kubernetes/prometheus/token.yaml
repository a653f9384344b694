apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ociperf
spec:
  template:
    spec:
      securityContext:
        fsGroup: 65527 # lets `serve` read the token
      containers:
        # Named only to keep their order.
        - name: nri
        - name: collector
        - name: serve
          args:
            - --listen=0.0.0.0:9747
            - --token-file=/etc/ociperf-token/token
          volumeMounts:
            - {name: token, mountPath: /etc/ociperf-token, readOnly: true}
      volumes:
        - name: token
          secret: {secretName: ociperf-token, defaultMode: 0440}
