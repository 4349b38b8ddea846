{{- /* Where byway-system is the release's namespace and not one of the chart's objects, a Job gives it its label. */}}
{{- if and (eq .Release.Namespace "byway-system") (not (include "byway.makesReleaseNamespace" .)) }}
{{- $existing := lookup "v1" "Namespace" "" "byway-system" }}
{{- if ne (dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "" $existing) "privileged" }}
{{- $hook := dict "name" "byway-label-namespace" "hook" "pre-install,pre-upgrade" }}
{{ include "byway.hookJob" (merge (dict "args" (list "label-namespace") "values" .Values "image" (include "byway.image" .)) $hook) }}
---
{{ include "byway.hookRole" $hook }}
rules:
  - apiGroups: ['']
    resources: [namespaces]
    resourceNames: [byway-system]
    verbs: [patch]
{{- end }}
{{- end }}
