{{- if .Values.openshift }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: byway-privileged-scc
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:openshift:scc:privileged' }
subjects:
  - { kind: ServiceAccount, name: byway-agent, namespace: byway-system }
  - { kind: ServiceAccount, name: byway-gateway, namespace: byway-gateways }
{{- end }}
