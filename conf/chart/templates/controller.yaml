apiVersion: apps/v1
kind: Deployment
metadata:
  name: byway-controller
  namespace: byway-system
  labels: {{- include "byway.labels" "controller" | nindent 4 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels: {{- include "byway.labels" "controller" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "byway.labels" "controller" | nindent 8 }}
    spec:
      serviceAccountName: byway-controller
      enableServiceLinks: false
      {{- include "byway.scheduling" .Values.controller | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "byway.labels" "controller" | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "byway.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --metrics-address=:{{ .Values.controller.port }}
            - --log-level={{ .Values.logLevel }}
            - --cluster-domain={{ .Values.clusterDomain }}
            - --gateway-image={{ include "byway.image" . }}
            - --gateway-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.image.pullSecrets }}
            - --gateway-pull-secret={{ .name }}
            {{- end }}
            {{- if .Values.ingress.enabled }}
            - --ingress-image={{ .Values.ingress.image }}
            {{- if .Values.openshift }}
            - --openshift
            {{- end }}
            {{- end }}
            {{- range .Values.controller.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.controller.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- include "byway.probes" .Values.controller | nindent 10 }}
          resources: {{- toYaml .Values.controller.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: byway-controller
  namespace: byway-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "byway.labels" "controller" | nindent 6 }}
