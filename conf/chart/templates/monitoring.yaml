{{- /* After `--reuse-values` from a release without these values, any of them may be absent. */}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $labels := merge (dict "app.kubernetes.io/name" "byway") ($monitoring.labels | default dict) }}

{{- if ($monitoring.podMonitors).enabled }}
{{- range $component := list "agent" "controller" "gateway" }}
{{- $isGateway := eq $component "gateway" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: byway-{{ $component }}
  namespace: {{ ternary "byway-gateways" "byway-system" $isGateway }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    {{- if $isGateway }}
    matchExpressions:
      - { key: byway.dev/balancer, operator: Exists }
    {{- else }}
    matchLabels: {{- include "byway.labels" $component | nindent 6 }}
    {{- end }}
  podMetricsEndpoints:
    - port: metrics
      {{- with $monitoring.podMonitors.interval }}
      interval: {{ quote . }}
      {{- end }}
      {{- if eq $component "controller" }}
      # A sample's `namespace` is that of the Service which it is about.
      honorLabels: true
      {{- end }}
      relabelings:
        - { action: replace, targetLabel: job, replacement: byway }
        - { action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name] }
        {{- if $isGateway }}
        - { action: replace, targetLabel: balancer, sourceLabels: [__meta_kubernetes_pod_label_byway_dev_balancer] }
        {{- end }}
{{- end }}
{{- end }}

{{- if ($monitoring.alerts).enabled }}
{{- $group := first (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $disabled := $monitoring.alerts.disabled | default list }}
{{- $names := list }}
{{- $rules := list }}
{{- range $group.rules }}
{{- $names = append $names .alert }}
{{- if not (has .alert $disabled) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- range $disabled }}
{{- if not (has . $names) }}
{{- fail (printf "monitoring.alerts.disabled: there is no alert %s, only %s" . (join ", " $names)) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: byway
  namespace: byway-system
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}

{{- if ($monitoring.dashboard).enabled }}
{{- $dashboard := $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: byway-dashboard
  namespace: {{ $dashboard.namespace | default "byway-system" | quote }}
  {{- $wanted := $dashboard.labels | default (dict "grafana_dashboard" "1") }}
  labels: {{- merge (dict "app.kubernetes.io/name" "byway") $wanted | toYaml | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  byway.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
