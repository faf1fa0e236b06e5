# Lets the daemon measure each service's waste, tell why its memory is not huge, and read the
# kernel's log. With these capabilities the pod can read every process and file of its node, and a
# shell in it can change them too. The daemon drops them before it serves a request.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: thpmon}
      spec:
        template:
          spec:
            containers:
              - name: thpmon
                securityContext:
                  capabilities: {add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG]}
                  # The default profile lets a container read only its own processes.
                  appArmorProfile: {type: Unconfined}
