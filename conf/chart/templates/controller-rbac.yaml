apiVersion: v1
kind: ServiceAccount
metadata:
  name: byway-controller
  namespace: byway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-controller
rules:
  - apiGroups: ['']
    resources: [namespaces, nodes, pods]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, update, delete]
  # Some clusters ask this of whoever sets blockOwnerDeletion on a slice.
  - apiGroups: ['']
    resources: [services/finalizers]
    verbs: [update]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [list, watch]
  - apiGroups: [byway.dev]
    resources: [podnetworks]
    verbs: [list, watch, patch]
  - apiGroups: [byway.dev]
    resources: [podnetworks/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  # An apply, unlike a plain create, can be confined to one name.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [network-attachment-definitions.k8s.cni.cncf.io]
    verbs: [get, patch, create]
  # To tell whether multus-service's controller still runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [multus-service-controller]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: byway-controller
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: byway-controller }
subjects:
  - { kind: ServiceAccount, name: byway-controller, namespace: byway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: byway-controller
  namespace: byway-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [byway-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: byway-controller
  namespace: byway-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: byway-controller }
subjects:
  - { kind: ServiceAccount, name: byway-controller, namespace: byway-system }
