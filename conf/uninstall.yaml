# Generated from conf/chart and conf/crds by `npm run manifest`. Edit those.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: byway-agent
  namespace: byway-system
  labels:
    app.kubernetes.io/name: byway
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: byway
      app.kubernetes.io/component: agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 100%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: byway
        app.kubernetes.io/component: agent
    spec:
      serviceAccountName: byway-agent
      automountServiceAccountToken: false
      enableServiceLinks: false
      # docs/security.md explains each privilege.
      hostNetwork: true
      hostPID: true
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: byway.invalid/byway:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - uninstall
            - --wait
            - --done-file=/run/uninstalled
            - --host-root=/host
            - "--state-dir=/var/lib/cni/byway"
            - "--cni-bin-dir=/opt/cni/bin"
            - "--cni-conf-dir=/etc/cni/net.d"
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - name: NODE_ADDRESS
              valueFrom: { fieldRef: { fieldPath: status.hostIP } }
          readinessProbe:
            exec: { command: [test, -e, /run/uninstalled] }
            periodSeconds: 2
          resources:
            requests:
              cpu: 20m
              memory: 96Mi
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
      volumes:
        - name: host
          hostPath: { path: /, type: Directory }
        - name: run
          emptyDir: {}
