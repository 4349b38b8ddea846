# Generated from conf/chart and conf/crds by `npm run manifest`. Edit those.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podnetworks.byway.dev
spec:
  group: byway.dev
  scope: Cluster
  names:
    kind: PodNetwork
    plural: podnetworks
    singular: podnetwork
    categories: [byway]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Pods, type: integer, jsonPath: .status.pods }
        - { name: Services, type: integer, jsonPath: .status.services }
        - { name: Attachments, type: string, jsonPath: .spec.attachments, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Declares that several NetworkAttachmentDefinitions are one network, and who may publish Services on it.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [attachments]
              x-kubernetes-validations:
                - rule: has(self.attachmentNamespaceSelector) || !self.attachments.exists(a, a.startsWith('*'))
                  message: '"*/name" needs attachmentNamespaceSelector, as any tenant can give an attachment that name; {} trusts all namespaces'
              properties:
                attachments:
                  description: Each is namespace/name, or */name for that name in every namespace that attachmentNamespaceSelector picks.
                  type: array
                  minItems: 1
                  maxItems: 1024
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 317
                    x-kubernetes-validations:
                      - rule: self.matches('^([*]|[a-z0-9]([-a-z0-9]*[a-z0-9])?)/[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        message: write an attachment as namespace/name or */name, in lower case
                attachmentNamespaceSelector:
                  description: The namespaces that * stands for.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: { type: string, maxLength: 63 }
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: { type: string, minLength: 1, maxLength: 317 }
                          operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                          values: { type: array, items: { type: string, maxLength: 63 } }
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                serviceNamespaceSelector:
                  description: The namespaces that may publish Services on this network. Absent, all may.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: { type: string, maxLength: 63 }
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: { type: string, minLength: 1, maxLength: 317 }
                          operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                          values: { type: array, items: { type: string, maxLength: 63 } }
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
            status:
              type: object
              properties:
                pods:
                  description: Running pods that have an interface on this network.
                  type: integer
                services:
                  description: Services published on this network.
                  type: integer
                conditions:
                  description: Ready and InUse.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ['True', 'False', Unknown] }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer, format: int64 }
                      lastTransitionTime: { type: string, format: date-time }
---
apiVersion: v1
kind: Namespace
metadata:
  name: byway-system
  labels:
    app.kubernetes.io/name: byway
    # No lower level allows NET_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: Namespace
metadata:
  name: byway-gateways
  labels:
    app.kubernetes.io/name: byway
    # No lower level allows NET_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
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
    matchLabels:
      app.kubernetes.io/name: byway
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: byway-agent
  namespace: byway-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: byway-controller
  namespace: byway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-agent
rules:
  - apiGroups: ['']
    resources: [namespaces, nodes, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [get, list, watch]
  - apiGroups: [byway.dev]
    resources: [podnetworks]
    verbs: [get, list, watch]
  # For the network-status annotation.
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  # To tell whether Cilium would rename Byway's conflist.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [cilium-config]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-controller
rules:
  - apiGroups: ['']
    resources: [namespaces, nodes, pods]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, update, delete]
  # Some clusters ask this of whoever sets blockOwnerDeletion on a slice.
  - apiGroups: ['']
    resources: [services/finalizers]
    verbs: [update]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [list, watch]
  - apiGroups: [byway.dev]
    resources: [podnetworks]
    verbs: [list, watch, patch]
  - apiGroups: [byway.dev]
    resources: [podnetworks/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  # An apply, unlike a plain create, can be confined to one name.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [network-attachment-definitions.k8s.cni.cncf.io]
    verbs: [get, patch, create]
  # To tell whether multus-service's controller still runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [multus-service-controller]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: byway-agent
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: byway-agent }
subjects:
  - { kind: ServiceAccount, name: byway-agent, namespace: byway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: byway-controller
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: byway-controller }
subjects:
  - { kind: ServiceAccount, name: byway-controller, namespace: byway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: byway-agent
  namespace: byway-system
rules:
  # Each agent renews a Lease of its own. RBAC can't name them, as they are named after nodes.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: byway-controller
  namespace: byway-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [byway-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: byway-agent
  namespace: byway-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: byway-agent }
subjects:
  - { kind: ServiceAccount, name: byway-agent, namespace: byway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: byway-controller
  namespace: byway-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: byway-controller }
subjects:
  - { kind: ServiceAccount, name: byway-controller, namespace: byway-system }
---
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
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: byway
        app.kubernetes.io/component: agent
    spec:
      serviceAccountName: byway-agent
      automountServiceAccountToken: true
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
          image: byway.dev/byway:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --node-name=$(NODE_NAME)
            - --metrics-address=[$(NODE_ADDRESS)]:9476
            - --log-level=info
            - --backend=auto
            - --install
            - --placement=auto
            - --host-root=/host
            - "--state-dir=/var/lib/cni/byway"
            - "--cni-bin-dir=/opt/cni/bin"
            - "--cni-conf-dir=/etc/cni/net.d"
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - name: NODE_ADDRESS
              valueFrom: { fieldRef: { fieldPath: status.hostIP } }
          ports:
            - { name: metrics, containerPort: 9476 }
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
            - { name: state, mountPath: "/var/lib/cni/byway" }
      volumes:
        - name: host
          hostPath: { path: /, type: Directory }
        - name: run
          emptyDir: {}
        - name: state
          hostPath: { path: "/var/lib/cni/byway", type: DirectoryOrCreate }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: byway-controller
  namespace: byway-system
  labels:
    app.kubernetes.io/name: byway
    app.kubernetes.io/component: controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: byway
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: byway
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: byway-controller
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: byway
              app.kubernetes.io/component: controller
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: controller
          image: byway.dev/byway:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --metrics-address=:9476
            - --log-level=info
          ports:
            - { name: metrics, containerPort: 9476 }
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
          resources:
            requests:
              cpu: 20m
              memory: 96Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-agent-pods
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status] }
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:byway-system:byway-agent'
  variables:
    # A pod's token names its node. One that names none may change nothing.
    - name: nodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - name: versions
      expression: '[dyn(object), dyn(oldObject)]'
  validations:
    - expression: oldObject.spec.?nodeName.orValue('') in variables.nodes
      message: a Byway agent may change only the pods of its own node
      reason: Forbidden
    - expression: >-
        object.spec == oldObject.spec && object.status == oldObject.status &&
        variables.versions.all(one, variables.versions.all(other,
          one.metadata.all(key,
            key in ['annotations', 'managedFields', 'resourceVersion'] ||
            (key in other.metadata && one.metadata[key] == other.metadata[key])) &&
          one.metadata.?annotations.orValue({}).all(key,
            key == 'k8s.v1.cni.cncf.io/network-status' ||
            one.metadata.annotations[?key] == other.metadata.?annotations[?key])))
      message: a Byway agent may change only the annotation k8s.v1.cni.cncf.io/network-status
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-agent-leases
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: byway-system }
    resourceRules:
      - { apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [leases] }
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:byway-system:byway-agent'
  variables:
    # A pod's token names its node. One that names none may change nothing.
    - name: nodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
  validations:
    - expression: variables.nodes.exists(node, object.metadata.name == 'agent-' + node)
      message: a Byway agent may write only the Lease of its own node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-gateways
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: byway-gateways }
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers] }
  matchConditions:
    # After an upgrade, a pod of the old image must still take labels and lose finalizers.
    - name: new-spec
      expression: request.operation == 'CREATE' || object.spec != oldObject.spec
  variables:
    - name: containers
      expression: >-
        dyn(object.spec.containers) + dyn(object.spec.?initContainers.orValue([])) +
        dyn(object.spec.?ephemeralContainers.orValue([]))
  validations:
    - expression: variables.containers.all(c, c.image == 'byway.dev/byway:0.1.0')
      message: a gateway pod may run only the image byway.dev/byway:0.1.0
      reason: Forbidden
    - expression: >-
        !object.spec.?automountServiceAccountToken.orValue(true) &&
        object.spec.?volumes.orValue([]).all(v, has(v.emptyDir) || has(v.configMap) || has(v.downwardAPI))
      message: a gateway pod gets no token, and only emptyDir, configMap and downwardAPI volumes
      reason: Forbidden
    - expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) &&
        !object.spec.?hostIPC.orValue(false) &&
        variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))
      message: a gateway pod may use none of the host's namespaces or ports
      reason: Forbidden
    - expression: >-
        variables.containers.all(c,
          !c.?securityContext.?privileged.orValue(false) &&
          c.?securityContext.?procMount.orValue('Default') == 'Default' &&
          c.?securityContext.?runAsNonRoot.orValue(object.spec.?securityContext.?runAsNonRoot.orValue(false)) &&
          'ALL' in c.?securityContext.?capabilities.?drop.orValue([]) &&
          c.securityContext.capabilities.?add.orValue([]).all(name, name in ['NET_ADMIN', 'NET_RAW']))
      message: a gateway pod must set runAsNonRoot, drop ALL capabilities, and add at most NET_ADMIN and NET_RAW
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: byway-agent-pods
spec:
  policyName: byway-agent-pods
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: byway-agent-leases
spec:
  policyName: byway-agent-leases
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: byway-gateways
spec:
  policyName: byway-gateways
  validationActions: [Deny]
