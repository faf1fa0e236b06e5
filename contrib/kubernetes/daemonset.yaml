# Needs Kubernetes 1.31. Apply it through kustomization.yaml.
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
          image: thpmon:0.2.0
          args: [serve, "--web.listen-address=:10513"]
          # As variables, these also reach the commands of kubectl exec.
          env:
            - {name: THPMON_PROCFS, value: /host/proc}
            - {name: THPMON_SYSFS, value: /host/sys}
            - {name: STATE_DIRECTORY, value: /var/lib/thpmon/history}
          ports: [{name: metrics, containerPort: 10513}]
          readinessProbe: &healthy
            httpGet: {path: /-/healthy, port: metrics}
            timeoutSeconds: 10
          livenessProbe: *healthy
          # No CPU limit: throttling would corrupt the timings. The memory limit fits a round twice.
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
          # On containerd before 2.0, readOnly leaves the mounts below a mount writable. So /sys is
          # not mounted whole, and an empty directory hides the one mount below /proc, binfmt_misc.
          volumeMounts:
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: nothing, mountPath: /host/proc/sys/fs, readOnly: true}
            - {name: mm, mountPath: /host/sys/kernel/mm, readOnly: true}
            - {name: system, mountPath: /host/sys/devices/system, readOnly: true}
            - {name: cgroups, mountPath: /host/sys/fs/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
            - {name: pod-links, mountPath: /var/log/containers, readOnly: true}
            - {name: history, mountPath: /var/lib/thpmon}
      volumes:
        - {name: proc, hostPath: {path: /proc}}
        - {name: nothing, emptyDir: {}}
        - {name: mm, hostPath: {path: /sys/kernel/mm}}
        - {name: system, hostPath: {path: /sys/devices/system}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        # Links whose names tell those of the pods. The logs that they point to are not mounted.
        - {name: pod-links, hostPath: {path: /var/log/containers}}
        # thpmon makes its own directory within this one, for root alone.
        - {name: history, hostPath: {path: /var/lib/thpmon-pod, type: DirectoryOrCreate}}
