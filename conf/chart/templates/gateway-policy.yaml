{{- if .Values.admissionPolicies }}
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
    - expression: variables.containers.all(c, c.image == '{{ include "byway.image" . }}')
      message: a gateway pod may run only the image {{ include "byway.image" . }}
      reason: Forbidden
    - expression: >-
        !object.spec.?automountServiceAccountToken.orValue(true) &&
        object.spec.?volumes.orValue([]).all(v, has(v.emptyDir) || has(v.configMap) || has(v.downwardAPI) ||
          has(v.secret) && v.secret.?items.orValue([]).map(item, item.key) == ['password'])
      message: a gateway pod gets no token, and only emptyDir, configMap and downwardAPI volumes, or a Secret's key "password"
      reason: Forbidden
    - expression: >-
        variables.containers.all(c,
          c.?envFrom.orValue([]).all(source, !has(source.secretRef)) &&
          c.?env.orValue([]).all(entry, !entry.?valueFrom.?secretKeyRef.hasValue()))
      message: a gateway pod may take no environment variable from a Secret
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
{{ include "byway.binding" "byway-gateways" }}
{{- end }}
