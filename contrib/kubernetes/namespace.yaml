# Pod Security's other levels forbid hostPath volumes, and the capabilities for tracing.
apiVersion: v1
kind: Namespace
metadata:
  name: thpmon
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
