{{- range list "byway-system" "byway-gateways" }}
{{- $holdsRelease := eq . $.Release.Namespace }}
{{- if or (not $holdsRelease) (include "byway.makesReleaseNamespace" $) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ . }}
  labels:
    app.kubernetes.io/name: byway
    # No lower level allows NET_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
  {{- if $holdsRelease }}
  annotations:
    # It holds Helm's record of the release.
    helm.sh/resource-policy: keep
  {{- end }}
{{- end }}
{{- end }}
---
# GKE admits pods of these classes outside kube-system only under a quota that names them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: byway-critical-pods
  namespace: byway-system
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical] }
---
# It has no rights, and its pods get no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: byway-gateway
  namespace: byway-gateways
automountServiceAccountToken: false
