apiVersion: v1
kind: ServiceAccount
metadata:
  name: byway-agent
  namespace: byway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-agent
rules:
  - apiGroups: ['']
    resources: [namespaces, nodes, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions, multi-networkpolicies]
    verbs: [get, list, watch]
  - apiGroups: [byway.dev]
    resources: [podnetworks, loadbalancers, peerslices]
    verbs: [get, list, watch]
  # The policy byway-agent-addresses confines an agent's writes to its own node.
  - apiGroups: [byway.dev]
    resources: [podaddresses]
    verbs: [get, list, watch, create, patch, delete]
  # To give no pod a load balancer's address.
  - apiGroups: [networking.k8s.io]
    resources: [ipaddresses]
    verbs: [list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [ipamclaims]
    verbs: [get]
  # To tell a resource that is gone from a 404 that a proxy made up.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - network-attachment-definitions.k8s.cni.cncf.io
      - podnetworks.byway.dev
      - loadbalancers.byway.dev
      - podaddresses.byway.dev
      - peerslices.byway.dev
      - multi-networkpolicies.k8s.cni.cncf.io
    verbs: [get]
  # For the annotations network-status and byway.dev/pod-status, and the condition byway.dev/Addresses.
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  # To tell whether Cilium would rename Byway's conflist.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [cilium-config]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: byway-agent
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: byway-agent }
subjects:
  - { kind: ServiceAccount, name: byway-agent, namespace: byway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: byway-agent
  namespace: byway-system
rules:
  # Each agent renews a Lease of its own. RBAC can't name them, as they are named after nodes.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [byway-adopted-attachments]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: byway-agent
  namespace: byway-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: byway-agent }
subjects:
  - { kind: ServiceAccount, name: byway-agent, namespace: byway-system }
