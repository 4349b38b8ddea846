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
        object.spec == oldObject.spec &&
        variables.versions.all(one, variables.versions.all(other,
          one.status.all(key, key == 'conditions' || (key in other.status && one.status[key] == other.status[key])) &&
          one.status.?conditions.orValue([]).all(condition,
            condition.type == 'byway.dev/Addresses' || condition in other.status.?conditions.orValue([])) &&
          one.metadata.all(key,
            key in ['annotations', 'managedFields', 'resourceVersion'] ||
            (key in other.metadata && one.metadata[key] == other.metadata[key])) &&
          one.metadata.?annotations.orValue({}).all(key,
            key in ['k8s.v1.cni.cncf.io/network-status', 'byway.dev/pod-status'] ||
            one.metadata.annotations[?key] == other.metadata.?annotations[?key])))
      message: a Byway agent may change only the annotations k8s.v1.cni.cncf.io/network-status and byway.dev/pod-status, and the condition byway.dev/Addresses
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: byway-agent-addresses
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [byway.dev], apiVersions: ['*'], operations: [CREATE, UPDATE, DELETE], resources: [podaddresses] }
  {{- include "byway.fromAgent" . | nindent 2 }}
    - name: before
      expression: 'oldObject == null ? [] : oldObject.spec.?holders.orValue([])'
    - name: after
      expression: 'object == null ? [] : object.spec.?holders.orValue([])'
    - name: others
      expression: variables.before.filter(holder, !(holder.node in variables.nodes))
    - name: own
      expression: variables.after.filter(holder, holder.node in variables.nodes)
    - name: reservation
      expression: '(object == null ? oldObject : object).spec.?reservedFor'
  validations:
    - expression: >-
        variables.after.filter(holder, !(holder.node in variables.nodes)) == variables.others &&
        (size(variables.own) > 0 || size(variables.others) < size(variables.before))
      message: a Byway agent may give and release only the addresses of its own node's pods
      reason: Forbidden
    - expression: >-
        size(variables.others) == 0 || variables.reservation.optMap(one, one.kind == 'IPAMClaim').orValue(
          variables.others.all(other, has(other.instance) && variables.own.all(holder,
            holder.?instance == other.?instance && holder.?namespace == other.?namespace)))
      message: a Byway agent may share with another node only the address of an IPAMClaim or of a virtual machine
      reason: Forbidden
    - expression: >-
        !variables.reservation.hasValue() ||
        (object != null && variables.own.all(holder, holder.?namespace.orValue('') == variables.reservation.value()['namespace']))
      message: a Byway agent may give a reserved address only within its namespace, and may not free it
      reason: Forbidden
    # An owner that doesn't exist would have Kubernetes delete the object.
    - expression: >-
        object == null || oldObject == null || (object.spec.address == oldObject.spec.address &&
          [dyn(object), dyn(oldObject)].all(one, [dyn(object), dyn(oldObject)].all(other,
            one.metadata.all(key,
              key in ['generation', 'managedFields', 'resourceVersion'] ||
              (key in other.metadata && one.metadata[key] == other.metadata[key])))))
      message: a Byway agent may change only the holders of an address
      reason: Forbidden
---
{{ include "byway.binding" "byway-agent-addresses" }}
{{- end }}
