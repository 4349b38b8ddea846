image:
  # No registry can serve this name: import the image on each node, or push it to yours and name it here.
  repository: byway.invalid/byway
  # Empty: the chart's appVersion. A digest may follow, as in 0.1.0@sha256:...
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# Where the plugin goes on each node.
#   auto      multus if the node has Multus's file or pod, else conflist
#   conflist  a copy of the primary's conflist, with Byway last; Byway attaches the networks
#   multus    Multus's auxiliary chain if it has one; else the agent adopts running pods
#   none      no file in the CNI directories; the agent adopts running pods
placement: auto

# auto, nftables or iptables.
backend: auto

# Keeps new connections from backends that stop answering ARP or NDP. It shortens the neighbour timers of pods' secondary links.
avoidDeadBackends: true

# The node's directories. presets/ has those of k3s, RKE2, OpenShift and Talos.
paths:
  cniBinDir: /opt/cni/bin
  cniConfDir: /etc/cni/net.d
  stateDir: /var/lib/cni/byway

# More keys for Byway's entry in the conflist. By default a pod may use the attachments of its own namespace and
# of globalNamespaces (default: [default]), and those whose annotation byway.dev/allowed-namespaces lists its
# namespace. namespaceIsolation: false opens every attachment to every pod.
pluginConfig: {}

# For the DNS names in the annotation byway.dev/portals.
clusterDomain: cluster.local

# debug, info, warn or error.
logLevel: info

# Replaces each agent with `byway uninstall --wait`, for an uninstall while pods still depend on Byway.
uninstall: false

# Confine each agent to its own node, and gateway pods to the image.
admissionPolicies: true

# Keeps pods' primary addresses out of DNS and ingress controllers, for Byway's Services with a spec.selector.
# It takes effect where the API server has MutatingAdmissionPolicy: from 1.36, or from 1.34 with the feature gate.
hidePrimaryAddresses: true

# Lets the agents and gateways use OpenShift's privileged SecurityContextConstraints, and OpenShift choose the user of Ingresses' proxies.
openshift: false

# Serves the Ingresses of each IngressClass whose controller is byway.dev/ingress. docs/security.md lists the rights
# that the controller gains, and the admission policies that confine them, which admissionPolicies doesn't turn off.
ingress:
  enabled: false
  # Any image with Traefik 3.7 on its PATH.
  image: traefik:v3.7
  # Where proxies may run. '*' is every namespace but kube-*, openshift-* and Byway's own.
  namespaces: ['*']

agent:
  # Metrics and probes, on the node's own address.
  port: 9476
  # Networks whose Services the node itself may use, each as namespace/name:interface.
  hostNetworks: []
  # No memory limit: the kernel charges the agent for the rules that it loads into pods.
  resources:
    requests: { cpu: 20m, memory: 96Mi }
  maxUnavailable: 10%
  priorityClassName: system-node-critical
  nodeSelector: { kubernetes.io/os: linux }
  tolerations:
    - operator: Exists
  extraArgs: []
  extraEnv: []

controller:
  replicas: 2
  port: 9476
  resources:
    requests: { cpu: 20m, memory: 96Mi }
  priorityClassName: system-cluster-critical
  nodeSelector: { kubernetes.io/os: linux }
  tolerations:
    - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
    - { key: CriticalAddonsOnly, operator: Exists }
  extraArgs: []
  extraEnv: []

# docs/observability.md describes these. The first two need the Prometheus Operator's CRDs.
monitoring:
  # For the PodMonitors and the PrometheusRule: what your Prometheus selects, such as release: kube-prometheus-stack.
  labels: {}
  podMonitors:
    enabled: false
    # Such as 30s. Empty: Prometheus's own.
    interval: ''
  alerts:
    enabled: false
    # The names of alerts to leave out.
    disabled: []
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    namespace: byway-system
    # Empty: grafana_dashboard: '1'.
    labels: {}
    annotations: {}
