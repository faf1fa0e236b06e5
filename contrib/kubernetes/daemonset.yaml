# Needs Kubernetes 1.31, and a namespace that allows hostPath volumes and added capabilities.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: thpmon
  labels: &labels
    app.kubernetes.io/name: thpmon
spec:
  selector:
    matchLabels: *labels
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: thpmon
          # Build it with contrib/Containerfile, and push it to your own registry.
          image: thpmon:0.1.0
          args:
            - serve
            - --web.listen-address=:10513
            - --path.procfs=/host/proc
            - --path.sysfs=/host/sys
          env: [{name: STATE_DIRECTORY, value: /var/lib/thpmon/history}]
          ports: [{name: metrics, containerPort: 10513}]
          readinessProbe: &healthy
            httpGet: {path: /-/healthy, port: metrics}
            timeoutSeconds: 10
          livenessProbe: *healthy
          # No CPU limit: throttling would corrupt the timings. The memory limit fits a round twice.
          # An OOM kill of a round restarts the container, unless the kubelet has singleProcessOOMKill.
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 2176Mi}
          securityContext:
            # Kubernetes gives added capabilities to no other user.
            runAsUser: 0
            capabilities: {drop: [ALL], add: [BPF, PERFMON]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          # readOnly alone would leave the mounts below these writable, the host's cgroups among them.
          volumeMounts:
            - {name: proc, mountPath: /host/proc, readOnly: true, recursiveReadOnly: IfPossible}
            - {name: sys, mountPath: /host/sys, readOnly: true, recursiveReadOnly: IfPossible}
            - {name: history, mountPath: /var/lib/thpmon}
      volumes:
        - {name: proc, hostPath: {path: /proc}}
        - {name: sys, hostPath: {path: /sys}}
        # thpmon makes its own directory within this one, for root alone.
        - {name: history, hostPath: {path: /var/lib/thpmon-pod, type: DirectoryOrCreate}}
