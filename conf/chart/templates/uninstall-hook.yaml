{{- if include "byway.hasCluster" . }}
{{- $hook := dict "name" "byway-uninstall" "hook" "pre-delete" }}
{{- $args := list "uninstall" "--cluster" (printf "--helm-revision=%d" .Release.Revision) }}
{{- /* An uninstall in steps ends with `kubectl delete -f conf/crds`, which fails if they are gone. */}}
{{- if .Values.uninstall }}
{{- $args = append $args "--keep-crds" }}
{{- end }}
{{- /* On the host's network, or under CRI-O its own pod would depend on the plugin. */}}
{{ include "byway.hookJob" (merge (dict "args" $args "hostNetwork" true "values" .Values "image" (include "byway.image" .)) $hook) }}
---
{{ include "byway.hookRole" $hook }}
rules:
  - apiGroups: ['']
    resources: [namespaces, nodes, pods, services]
    verbs: [list]
  - apiGroups: ['']
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions, multi-networkpolicies]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ipaddresses]
    verbs: [list, delete]
  - apiGroups: [byway.dev]
    resources: ['*']
    verbs: [list, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      {{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
      - {{ ($.Files.Get $path | fromYaml).metadata.name }}
      {{- end }}
    verbs: [get, delete]
---
{{ include "byway.hookRole" (merge (dict "namespace" "byway-system") $hook) }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [byway-agent]
    verbs: [get, update]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [byway-controller]
    verbs: [delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, delete]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [byway-adopted-attachments]
    verbs: [delete]
  {{- if .Values.openshift }}
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
  {{- end }}
---
{{ include "byway.hookRole" (merge (dict "namespace" "byway-gateways") $hook) }}
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [delete]
{{- end }}
