# Has the Prometheus Operator scrape thpmon and load its rules. It needs the Operator's definitions.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [podmonitor.yaml, rules.yaml]

# Add what your Prometheus selects by. kube-prometheus-stack wants the name of its release.
# labels: [{pairs: {release: NAME}}]
