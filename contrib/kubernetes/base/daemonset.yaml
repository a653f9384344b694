# docs/reference/nri.md has the measurements behind the resources.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ociperf
  labels:
    app.kubernetes.io/name: ociperf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ociperf
  updateStrategy:
    rollingUpdate:
      # A node's state has one owner: the old collector saves its totals before the new one reads them.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ociperf
      annotations:
        kubectl.kubernetes.io/default-container: collector
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # Nothing here talks to the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Hooks, the runtime's state and the kernel all name a process by its pid on the host.
      hostPID: true
      # For the last profiles and totals.
      terminationGracePeriodSeconds: 60
      securityContext:
        seccompProfile:
          type: RuntimeDefault
        # The usual type may use neither the host's sockets nor its folders.
        seLinuxOptions:
          type: spc_t
      containers:
        # It starts first, so that the collector finds the annotations of the pods that it adopts.
        - name: nri
          image: localhost/ociperf:0.2.0
          command: [ociperf-nri]
          args:
            - --listen=0.0.0.0:9748
          ports:
            - {name: probes, containerPort: 9748}
          readinessProbe:
            httpGet: {port: probes, path: /readyz}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {port: probes, path: /healthz}
            periodSeconds: 30
            timeoutSeconds: 10
          # A container's start waits for the plugin and the collector, so no CPU limit holds them back.
          resources:
            requests: {cpu: 10m, memory: 8Mi}
            limits: {memory: 64Mi}
          securityContext:
            runAsUser: 0 # owns the NRI socket
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The default profile forbids looking at processes on the host.
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add:
                - SYS_PTRACE # to see through /proc that the runtime can execute the hook
          volumeMounts:
            - {name: nri, mountPath: /run/nri, readOnly: true}
            - {name: hook, mountPath: /opt/ociperf}
            - {name: socket, mountPath: /run/ociperf}

        - name: collector
          image: localhost/ociperf:0.2.0
          command: [ociperfd]
          args:
            - --reader-group=65527
          livenessProbe:
            exec:
              command: [ociperf, ls]
            initialDelaySeconds: 60
            periodSeconds: 60
            timeoutSeconds: 30
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsUser: 0 # Kubernetes gives capabilities to no other user
            readOnlyRootFilesystem: true
            appArmorProfile: {type: Unconfined} # as above
            # docs/reference/security.md says which process keeps which.
            capabilities:
              drop: [ALL]
              add:
                - PERFMON # to open events
                - BPF # to load the scheduler's accounting, and what finds an interpreter's frames
                - SYS_ADMIN # to join the host's cgroup namespace; on Debian's kernels, to open events
                - IPC_LOCK # to lock the rings of samples
                - SYS_PTRACE # to read containers' namespaces and roots, and an interpreter's memory
                - DAC_READ_SEARCH # to read containers' programs and libraries
                - CHECKPOINT_RESTORE # to open the very files that a process has mapped
                - SYSLOG # to name the kernel's functions
                - SETUID # to start helpers as other users
                - SETGID # likewise
                - KILL # to stop those
          volumeMounts:
            - {name: settings, mountPath: /etc/ociperf, readOnly: true}
            - {name: state, mountPath: /var/lib/ociperf}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            # Without the propagation, it would keep the roots of deleted containers mounted.
            - {name: run, mountPath: /run, readOnly: true, mountPropagation: HostToContainer}
            - {name: socket, mountPath: /run/ociperf}

        - name: serve
          image: localhost/ociperf:0.2.0
          command: [ociperf, serve]
          args:
            - --listen=0.0.0.0:9747
          env:
            # Without --token-file, it makes a token there that nobody else knows.
            - {name: STATE_DIRECTORY, value: /var/lib/ociperf-serve}
          ports:
            - {name: metrics, containerPort: 9747}
          readinessProbe:
            httpGet: {port: metrics, path: /healthz}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65527
            runAsGroup: 65527 # the collector's reader-group
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: socket, mountPath: /run/ociperf, readOnly: true}
            - {name: own-token, mountPath: /var/lib/ociperf-serve}
      volumes:
        - name: settings
          configMap: {name: ociperf}
        - name: own-token
          emptyDir: {medium: Memory}
        # The folder, since the runtime makes its socket anew when it restarts.
        - name: nri
          hostPath: {path: /run/nri, type: DirectoryOrCreate}
        # The runtime executes the hook on the host. It stays when the pod goes.
        - name: hook
          hostPath: {path: /opt/ociperf, type: DirectoryOrCreate}
        # Where that hook reaches the collector.
        - name: socket
          hostPath: {path: /run/ociperf, type: DirectoryOrCreate}
        # Totals, the history and profiles outlive the pod.
        - name: state
          hostPath: {path: /var/lib/ociperf, type: DirectoryOrCreate}
        # To open the cgroups of running containers, and to read their runtimes' state and bundles.
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: run
          hostPath: {path: /run, type: Directory}
