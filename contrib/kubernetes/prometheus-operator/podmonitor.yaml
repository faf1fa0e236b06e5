apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: thpmon
spec:
  # To group hosts by a label of their nodes, uncomment this and the last line.
  # attachMetadata: {node: true}
  selector:
    matchLabels:
      app.kubernetes.io/name: thpmon
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
      # Its metrics name other pods, in the labels that Prometheus has for its target.
      honorLabels: true
      relabelings:
        # The rules follow a host across reboots, so no label may change with the pod.
        - {targetLabel: job, replacement: thpmon}
        - {targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        - {action: labeldrop, regex: namespace|pod|container}
        # - {targetLabel: group, sourceLabels: [__meta_kubernetes_node_label_pool]}
