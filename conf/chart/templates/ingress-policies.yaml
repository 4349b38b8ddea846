{{- define "byway.fromController" -}}
failurePolicy: Fail
matchConditions:
  - name: from-the-controller
    expression: request.userInfo.username == 'system:serviceaccount:byway-system:byway-controller'
{{- end }}

{{- /* Without these, the rights in ingress-rbac.yaml would amount to cluster-admin. */}}
{{- if .Values.ingress.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-ingress-objects
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [services, serviceaccounts] }
      - { apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [deployments] }
      - { apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [ingresses] }
      - { apiGroups: [policy], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [poddisruptionbudgets] }
      - { apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [rolebindings] }
  {{- include "byway.fromController" . | nindent 2 }}
    - name: not-a-gateways-budget
      expression: request.namespace != 'byway-gateways' || request.resource.resource != 'poddisruptionbudgets'
  variables:
    - name: written
      expression: dyn(object)
    - name: resource
      expression: "request.operation == 'DELETE' ? '' : request.resource.resource"
    - name: proxy
      expression: variables.written.metadata.?labels[?'byway.dev/ingress-proxy'].orValue('')
    - name: namespaces
      expression: >-
        dyn({{ toJson .Values.ingress.namespaces }})
  validations:
    - expression: >-
        request.operation == 'DELETE' || request.namespace in variables.namespaces ||
          '*' in variables.namespaces && !request.namespace.matches('^(kube-|openshift-|byway-(system|gateways)$)')
      message: the chart's value ingress.namespaces doesn't allow proxies in this namespace
      reason: Forbidden
    - expression: >-
        [dyn(object), dyn(oldObject)].all(each, each == null || each.metadata.name.startsWith('byway-') &&
          each.metadata.?labels[?'byway.dev/ingress-proxy'].orValue('').startsWith('byway-ingress-'))
      message: Byway's controller may write only objects named byway-*, with the label byway.dev/ingress-proxy
      reason: Forbidden
    - expression: >-
        variables.resource != 'serviceaccounts' || variables.written.metadata.name == variables.proxy &&
          variables.written.?secrets.orValue([]) == dyn(oldObject == null ? {} : oldObject).?secrets.orValue([])
      message: a proxy's account has the proxy's name, and no Secret
      reason: Forbidden
    - expression: >-
        variables.resource != 'rolebindings' ||
          variables.written.roleRef.kind == 'ClusterRole' && variables.written.roleRef.name == 'byway-ingress-proxy' &&
          variables.written.?subjects.orValue([]).all(subject, subject.kind == 'ServiceAccount' &&
            subject.name == variables.proxy && subject.?namespace.orValue('') == request.namespace)
      message: Byway's controller may bind only the role byway-ingress-proxy, to a proxy's account of the same namespace
      reason: Forbidden
    - expression: >-
        variables.resource != 'poddisruptionbudgets' ||
          variables.written.spec.?selector.?matchLabels[?'byway.dev/ingress-proxy'].orValue('') == variables.proxy
      message: a proxy's budget selects that proxy's pods
      reason: Forbidden
    - expression: >-
        variables.resource != 'ingresses' || !has(variables.written.spec.ingressClassName) &&
          variables.written.metadata.?annotations[?'kubernetes.io/ingress.class'].orValue('') == 'byway.dev/copy' &&
          variables.written.metadata.annotations.all(key,
            key in ['kubernetes.io/ingress.class', 'byway.dev/copy-of'] || key.startsWith('traefik.ingress.kubernetes.io/') ||
            oldObject != null && key in dyn(oldObject).metadata.?annotations.orValue({}))
      message: a copy of an Ingress has the class byway.dev/copy, and no other program's annotation
      reason: Forbidden
    - expression: >-
        variables.resource != 'services' || variables.written.spec.?externalIPs.orValue([]).size() == 0 && (
          variables.written.spec.type in ['ExternalName', 'ClusterIP'] ||
          variables.written.spec.type == 'LoadBalancer' && variables.written.metadata.name == variables.proxy &&
            variables.written.spec.?loadBalancerClass.orValue('').startsWith('byway.dev/') &&
            !variables.written.spec.allocateLoadBalancerNodePorts && !has(variables.written.spec.selector) &&
            variables.written.metadata.?annotations[?'byway.dev/selector'].orValue('') == 'byway.dev/ingress-proxy=' + variables.proxy)
      message: Byway's controller may expose no Service but a proxy's, by a load balancer of Byway's
      reason: Forbidden
---
{{ include "byway.binding" "byway-ingress-objects" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-ingress-proxies
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments] }
  {{- include "byway.fromController" . | nindent 2 }}
  variables:
    - name: pod
      expression: dyn(object.spec.template.spec)
    - name: traefik
      expression: variables.pod.containers[0]
  validations:
    # Fields are allowed by name, so that one of a later Kubernetes is refused too.
    - expression: >-
        variables.pod.all(key, key in ['containers', 'serviceAccount', 'serviceAccountName', 'enableServiceLinks',
          'terminationGracePeriodSeconds', 'nodeSelector', 'topologySpreadConstraints', 'securityContext', 'dnsPolicy',
          'restartPolicy', 'schedulerName']) &&
        variables.pod.containers.size() == 1 && variables.pod.?serviceAccountName.orValue('') == object.metadata.name &&
        object.metadata.name.startsWith('byway-ingress-') && object.spec.replicas <= 2 &&
        variables.traefik.all(key, key in ['name', 'image', 'imagePullPolicy', 'command', 'args', 'ports', 'startupProbe',
          'readinessProbe', 'lifecycle', 'resources', 'securityContext', 'terminationMessagePath', 'terminationMessagePolicy']) &&
        variables.traefik.terminationMessagePath == '/dev/termination-log' &&
        variables.traefik.?ports.orValue([]).all(port, !has(port.hostPort))
      message: a proxy has two pods of one container, with its own account, and no volume, variable or access to the host
      reason: Forbidden
    - expression: >-
        object.spec.template.metadata.labels == {'byway.dev/ingress-proxy': object.metadata.name} &&
        object.spec.template.metadata.?annotations.orValue({}).all(key, key == 'k8s.v1.cni.cncf.io/networks' ||
          oldObject != null && oldObject.spec.template.metadata.?annotations[?key] == object.spec.template.metadata.annotations[?key])
      message: a proxy's pods have their own label and their networks, and nothing else
      reason: Forbidden
    - expression: >-
        variables.traefik.image == '{{ .Values.ingress.image }}' && variables.traefik.command == ['traefik'] &&
        variables.traefik.args.all(argument,
          argument.matches('^--(global[.]\\w+=false|ping[.]entryPoint=ping|providers[.]providersThrottleDuration=\\w+)$') ||
          argument.matches('^--entryPoints[.]\\w+[.](address|asDefault|http[.]tls|transport[.][\\w.]+)=[\\w.:]+$') ||
          argument.matches('^--providers[.]kubernetesIngress[.](namespaces|labelSelector|ingressClass|disableClusterScopeResources|strictPrefixMatching|allowEmptyServices|allowExternalNameServices)=[\\w./=-]+$')) &&
        [variables.traefik.startupProbe, variables.traefik.readinessProbe].all(probe,
          !has(probe.exec) && !probe.?httpGet.?host.hasValue() && !probe.?tcpSocket.?host.hasValue()) &&
        variables.traefik.lifecycle.all(hook, hook == 'preStop') && variables.traefik.lifecycle.preStop.all(action, action == 'sleep')
      message: a proxy runs only Traefik from {{ .Values.ingress.image }}, with its Ingress provider and no API, plugin or command
      reason: Forbidden
    - expression: >-
        variables.pod.securityContext.all(key, key in ['runAsNonRoot', 'runAsUser', 'runAsGroup', 'seccompProfile']) &&
        variables.pod.securityContext.runAsNonRoot && variables.pod.securityContext.seccompProfile.type == 'RuntimeDefault' &&
        variables.traefik.securityContext.all(key, key in ['allowPrivilegeEscalation', 'readOnlyRootFilesystem', 'capabilities']) &&
        !variables.traefik.securityContext.allowPrivilegeEscalation && variables.traefik.securityContext.readOnlyRootFilesystem &&
        variables.traefik.securityContext.capabilities.drop == ['ALL'] && !has(variables.traefik.securityContext.capabilities.add)
      message: a proxy runs unprivileged
      reason: Forbidden
---
{{ include "byway.binding" "byway-ingress-proxies" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-ingress-status
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [ingresses/status] }
  {{- include "byway.fromController" . | nindent 2 }}
  validations:
    - expression: >-
        ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(key,
          dyn(object.metadata)[?key] == dyn(oldObject.metadata)[?key])
      message: Byway's controller may change only an Ingress's status
      reason: Forbidden
---
{{ include "byway.binding" "byway-ingress-status" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-ingress-secrets
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets] }
  {{- include "byway.fromController" . | nindent 2 }}
  validations:
    - expression: request.dryRun
      message: Byway's controller may create a Secret only as a dry run
      reason: Forbidden
---
{{ include "byway.binding" "byway-ingress-secrets" }}
---
# It is evaluated once for each IngressClass. The API server watches those anyway. A kind that it watches for a policy
# alone, such as Ingress, would stay stale from the policy's first removal until the API server's restart.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-ingress-classes
spec:
  paramKind: { apiVersion: networking.k8s.io/v1, kind: IngressClass }
  matchConstraints:
    resourceRules:
      - { apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [ingresses/status] }
  {{- include "byway.fromController" . | nindent 2 }}
  validations:
    - expression: >-
        params.spec.controller == 'byway.dev/ingress' || object.?status.?loadBalancer.?ingress.orValue([]).size() == 0 ||
        params.metadata.name != object.spec.?ingressClassName.orValue(
          object.metadata.?annotations[?'kubernetes.io/ingress.class'].orValue(''))
      message: Byway's controller may give no address to an Ingress of another controller's class
      reason: Forbidden
---
{{ include "byway.binding" "byway-ingress-classes" }}
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
{{- end }}
