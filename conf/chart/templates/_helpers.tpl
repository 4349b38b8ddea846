{{- define "byway.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Takes the component's name. */}}
{{- define "byway.labels" -}}
app.kubernetes.io/name: byway
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Where a daemon's pods run. Takes its values. */}}
{{- define "byway.scheduling" -}}
priorityClassName: {{ .priorityClassName | quote }}
nodeSelector: {{- toYaml .nodeSelector | nindent 2 }}
tolerations: {{- toYaml .tolerations | nindent 2 }}
{{- end }}

{{/* Takes a daemon's values. */}}
{{- define "byway.probes" -}}
ports:
  - { name: metrics, containerPort: {{ .port }} }
startupProbe:
  httpGet: { path: /healthz, port: metrics }
  periodSeconds: 1
  failureThreshold: 120
livenessProbe:
  httpGet: { path: /healthz, port: metrics }
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: metrics }
  periodSeconds: 3
  timeoutSeconds: 3
{{- end }}

{{/* Enforces a policy. Takes its name. */}}
{{- define "byway.binding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}

{{/* For a policy that judges the agents' requests alone. */}}
{{- define "byway.fromAgent" -}}
failurePolicy: Fail
matchConditions:
  - name: from-an-agent
    expression: request.userInfo.username == 'system:serviceaccount:byway-system:byway-agent'
variables:
  # A pod's token names its node. One that names none may change nothing.
  - name: nodes
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
{{- end }}

{{/* A match condition for what Kubernetes writes for a Service. */}}
{{- define "byway.stillOptedIn" -}}
# The selector also matches the update that takes the label off.
- name: still-opted-in
  expression: object.metadata.?labels[?'service.kubernetes.io/service-proxy-name'].orValue('') == 'multus-proxy'
{{- end }}
