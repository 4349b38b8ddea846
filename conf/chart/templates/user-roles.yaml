# Pods and Services name attachments. Writing one is running a plugin as root, so no role of users may.
# The roles edit and admin include all that view has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-view-attachments
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [get, list, watch]
---
# Claims and Services name classes. These are in no namespace, so only a ClusterRoleBinding grants this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-view-classes
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [byway.dev]
    resources: [loadbalancerclasses]
    verbs: [get, list, watch]
