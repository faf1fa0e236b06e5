# The port names the processes and pods of a node, so only Prometheus may reach it. thpmon itself
# opens no connection. The kubelet's probes and kubectl port-forward are not affected.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: thpmon
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: thpmon}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        # Change this if your Prometheus runs in another namespace.
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
