{{- /* Helm makes the release's own namespace, and refuses a chart that does too. */}}
{{- range without (list "byway-system" "byway-gateways") .Release.Namespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ . }}
  labels:
    app.kubernetes.io/name: byway
    # No lower level allows NET_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
{{- end }}
---
# It has no rights, and its pods get no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: byway-gateway
  namespace: byway-gateways
automountServiceAccountToken: false
