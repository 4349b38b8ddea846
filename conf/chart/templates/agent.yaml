apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: byway-agent
  namespace: byway-system
  labels: {{- include "byway.labels" "agent" | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "byway.labels" "agent" | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      {{- /* An uninstaller is Ready only when it has finished, and one node mustn't hold up the rest. */}}
      maxUnavailable: {{ ternary "100%" .Values.agent.maxUnavailable .Values.uninstall }}
  template:
    metadata:
      labels: {{- include "byway.labels" "agent" | nindent 8 }}
    spec:
      serviceAccountName: byway-agent
      automountServiceAccountToken: {{ not .Values.uninstall }}
      enableServiceLinks: false
      # docs/security.md explains each privilege.
      hostNetwork: true
      hostPID: true
      {{- include "byway.scheduling" .Values.agent | nindent 6 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "byway.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- if .Values.uninstall }}
            - uninstall
            - --wait
            - --done-file=/run/uninstalled
            {{- else }}
            - agent
            - --node-name=$(NODE_NAME)
            - --metrics-address=[$(NODE_ADDRESS)]:{{ .Values.agent.port }}
            - --log-level={{ .Values.logLevel }}
            - --backend={{ .Values.backend }}
            {{- if not .Values.avoidDeadBackends }}
            - --no-avoid-dead-backends
            {{- end }}
            - --install
            - --placement={{ .Values.placement }}
            {{- with .Values.pluginConfig }}
            - {{ printf "--plugin-config=%s" (toJson .) | quote }}
            {{- end }}
            {{- range .Values.agent.hostNetworks }}
            - {{ printf "--host-network=%s" . | quote }}
            {{- end }}
            {{- range .Values.agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
            {{- end }}
            - --host-root=/host
            - {{ printf "--state-dir=%s" .Values.paths.stateDir | quote }}
            - {{ printf "--cni-bin-dir=%s" .Values.paths.cniBinDir | quote }}
            - {{ printf "--cni-conf-dir=%s" .Values.paths.cniConfDir | quote }}
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - name: NODE_ADDRESS
              valueFrom: { fieldRef: { fieldPath: status.hostIP } }
            {{- with .Values.agent.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if .Values.uninstall }}
          readinessProbe:
            exec: { command: [test, -e, /run/uninstalled] }
            periodSeconds: 2
          {{- else }}
          {{- include "byway.probes" .Values.agent | nindent 10 }}
          {{- end }}
          resources: {{- toYaml .Values.agent.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [DAC_OVERRIDE, NET_ADMIN, NET_RAW, SYS_ADMIN, SYS_CHROOT, SYS_PTRACE]
            seccompProfile: { type: RuntimeDefault }
            appArmorProfile: { type: Unconfined }
            seLinuxOptions: { type: spc_t }
          volumeMounts:
            - { name: host, mountPath: /host, mountPropagation: HostToContainer }
            - { name: run, mountPath: /run }
            {{- if not .Values.uninstall }}
            - { name: state, mountPath: {{ quote .Values.paths.stateDir }} }
            {{- end }}
      volumes:
        - name: host
          hostPath: { path: /, type: Directory }
        - name: run
          emptyDir: {}
        {{- if not .Values.uninstall }}
        - name: state
          hostPath: { path: {{ quote .Values.paths.stateDir }}, type: DirectoryOrCreate }
        {{- end }}
