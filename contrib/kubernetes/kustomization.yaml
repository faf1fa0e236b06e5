# kubectl apply -k contrib/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: thpmon
resources: [namespace.yaml, daemonset.yaml, networkpolicy.yaml]

# Build the image with contrib/Containerfile, push it to your own registry, and name it here.
images:
  - {name: thpmon, newName: thpmon}

# Uncomment what you want. Each component says what it needs.
components:
# - prometheus-operator
# - waste
