{{- if .Values.ingress.enabled }}
# Bound in a tenant's namespace alone. It owns all that the controller makes for Ingresses, which goes with it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-ingress-proxy
rules:
  - apiGroups: ['']
    resources: [services, secrets]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch]
---
# ingress-policies.yaml confines each of these writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-controller-ingress
rules:
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [services, serviceaccounts]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, update, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [byway-ingress-proxy]
    verbs: [list, watch, bind]
  # Only as a dry run, which tells whether an Ingress's Secret exists.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: byway-controller-ingress
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: byway-controller-ingress }
subjects:
  - { kind: ServiceAccount, name: byway-controller, namespace: byway-system }
{{- end }}
