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

{{/* Empty where the API server has no MutatingAdmissionPolicy. */}}
{{- define "byway.mutatingPolicyVersion" -}}
{{- $version := "" }}
{{- range list "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $version = . }}
{{- end }}
{{- end }}
{{- $version }}
{{- end }}

{{/* Empty under `helm template`, whose output people apply whole: a hook in it would run at once. */}}
{{- define "byway.hasCluster" -}}
{{ if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}

{{/*
Whether the release's own namespace can be one of the chart's objects. Helm refuses one that someone else made.
Helm 3 also fails on the one that --create-namespace has just made, where Helm 4 applies ours over it.
*/}}
{{- define "byway.makesReleaseNamespace" -}}
{{- $existing := lookup "v1" "Namespace" "" .Release.Namespace }}
{{- if $existing }}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing) .Release.Name }}true{{ end }}
{{- else if not (include "byway.hasCluster" .) }}true
{{- else if semverCompare ">=4.0.0-0" .Capabilities.HelmVersion.Version }}true
{{- end }}
{{- end }}
