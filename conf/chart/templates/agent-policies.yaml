{{- if .Values.admissionPolicies }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-agent-pods
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status] }
  {{- include "byway.fromAgent" . | nindent 2 }}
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
            key in ['k8s.v1.cni.cncf.io/network-status', 'byway.dev/pod-status'] ||
            one.metadata.annotations[?key] == other.metadata.?annotations[?key])))
      message: a Byway agent may change only the annotations k8s.v1.cni.cncf.io/network-status and byway.dev/pod-status
      reason: Forbidden
---
{{ include "byway.binding" "byway-agent-pods" }}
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
  {{- include "byway.fromAgent" . | nindent 2 }}
  validations:
    - expression: variables.nodes.exists(node, object.metadata.name == 'agent-' + node)
      message: a Byway agent may write only the Lease of its own node
      reason: Forbidden
---
{{ include "byway.binding" "byway-agent-leases" }}
{{- end }}
