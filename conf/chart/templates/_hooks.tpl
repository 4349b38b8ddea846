{{/* The metadata of an object that exists only while its hook runs. Takes `name`, `hook` and perhaps `namespace`. */}}
{{- define "byway.hookMetadata" -}}
name: {{ .name }}
{{- with .namespace }}
namespace: {{ . }}
{{- end }}
annotations:
  helm.sh/hook: {{ .hook }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}

{{/* Binds a hook's account to a role, whose rules must follow. Takes what byway.hookMetadata does. */}}
{{- define "byway.hookRole" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "byway.hookMetadata" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }} }
subjects:
  - { kind: ServiceAccount, name: {{ .name }}, namespace: byway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- include "byway.hookMetadata" . | nindent 2 }}
{{- end }}

{{/* A hook that runs `byway` once, and its account. Takes `name`, `hook`, `args`, `values`, `image` and perhaps `hostNetwork`. */}}
{{- define "byway.hookJob" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "byway.hookMetadata" (dict "name" .name "hook" .hook "namespace" "byway-system") | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .name }}
  namespace: byway-system
  labels: {{- include "byway.labels" .name | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .hook }}
    helm.sh/hook-weight: '1'
    # One that failed stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  # As long as Helm waits by default. A pod that could start only later must not act then, unwatched.
  activeDeadlineSeconds: 300
  template:
    metadata:
      labels:
        {{- include "byway.labels" .name | nindent 8 }}
        # A sidecar would never end.
        sidecar.istio.io/inject: 'false'
      annotations:
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: {{ .name }}
      restartPolicy: Never
      enableServiceLinks: false
      hostNetwork: {{ .hostNetwork | default false }}
      nodeSelector: {{- toYaml .values.controller.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .values.controller.tolerations | nindent 8 }}
      {{- with .values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: byway
          image: {{ .image }}
          imagePullPolicy: {{ .values.image.pullPolicy }}
          args: {{ toJson .args }}
          {{- with .values.controller.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          resources: {{- toYaml .values.controller.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
{{- end }}
