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
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [nodes, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    # An empty patch lets the admission policy act on a slice that is older than it.
    verbs: [list, watch, create, update, patch, delete]
  # Some clusters ask this of whoever sets blockOwnerDeletion on a slice.
  - apiGroups: ['']
    resources: [services/finalizers]
    verbs: [update]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions, multi-networkpolicies]
    verbs: [list, watch]
  - apiGroups: [byway.dev]
    resources: [podnetworks, addresspools]
    verbs: [list, watch, patch]
  - apiGroups: [byway.dev]
    resources: [loadbalancerclasses]
    verbs: [list, watch]
  - apiGroups: [byway.dev]
    resources: [loadbalancers, loadbalancerclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [byway.dev]
    resources:
      - podnetworks/status
      - addresspools/status
      - loadbalancerclasses/status
      - loadbalancers/status
      - loadbalancerclaims/status
    verbs: [patch]
  # For status.loadBalancer and the annotation byway.dev/portals.
  - apiGroups: ['']
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [networking.k8s.io]
    resources: [ipaddresses]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [byway.dev]
    resources: [podaddresses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [byway.dev]
    resources: [peerslices]
    verbs: [list, watch, create, patch, delete]
  # An address is kept while its StatefulSet's ordinal or its IPAMClaim exists.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [ipamclaims]
    verbs: [get, list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [ipamclaims/status]
    verbs: [patch]
  # A guest's addresses and readiness.
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  # An apply, unlike a plain create, can be confined to one name.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [network-attachment-definitions.k8s.cni.cncf.io, multi-networkpolicies.k8s.cni.cncf.io]
    verbs: [get, patch, create]
  # To tell a resource that is gone from a 404 that a proxy made up.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - podnetworks.byway.dev
      - addresspools.byway.dev
      - loadbalancerclasses.byway.dev
      - loadbalancers.byway.dev
      - loadbalancerclaims.byway.dev
      - podaddresses.byway.dev
      - peerslices.byway.dev
      - ipamclaims.k8s.cni.cncf.io
      - virtualmachineinstances.kubevirt.io
    verbs: [get]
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
    # It reads what agents report of their gateway pods.
    verbs: [create, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [byway-controller]
    verbs: [get, update]
  # Tells the agents for which attachments it has adopted the running pods' addresses.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [byway-adopted-attachments]
    verbs: [create, patch]
  # Tells the next leader which guest or pod had a reported address first.
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames:
      {{- range until 16 }}
      - byway-reported-addresses-{{ printf "%x" . }}
      {{- end }}
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: byway-controller
  namespace: byway-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: byway-controller }
subjects:
  - { kind: ServiceAccount, name: byway-controller, namespace: byway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: byway-controller
  namespace: byway-gateways
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, create, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: byway-controller
  namespace: byway-gateways
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: byway-controller }
subjects:
  - { kind: ServiceAccount, name: byway-controller, namespace: byway-system }
---
# Whoever may edit a namespace's Services may make claims there, but not write their status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
rules:
  - apiGroups: [byway.dev]
    resources: [loadbalancerclaims]
    verbs: [create, update, patch, delete, deletecollection]
  # As they may NetworkPolicies.
  - apiGroups: [k8s.cni.cncf.io]
    resources: [multi-networkpolicies]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [byway.dev]
    resources: [loadbalancerclaims]
    verbs: [get, list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [multi-networkpolicies]
    verbs: [get, list, watch]
