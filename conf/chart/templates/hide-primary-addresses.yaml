{{- $version := include "byway.mutatingPolicyVersion" . }}
{{- /* With --reuse-values from a release that lacked the value, it is nil. */}}
{{- if and (ne (toString .Values.hidePrimaryAddresses) "false") $version (not .Values.uninstall) }}
# Kubernetes publishes the primary addresses of the pods that a Service's spec.selector picks. For Byway's
# Services this marks them as not ready, so DNS and ingress controllers use the secondary addresses alone.
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: byway-hide-primary-addresses
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector:
      matchLabels:
        service.kubernetes.io/service-proxy-name: multus-proxy
        endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io
    resourceRules:
      - { apiGroups: [discovery.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [endpointslices] }
  matchConditions:
    {{- include "byway.stillOptedIn" . | nindent 4 }}
    - name: has-endpoints
      expression: has(object.endpoints) && object.endpoints != null
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.endpoints.transformList(i, endpoint,
            JSONPatch{op: 'add', path: '/endpoints/' + string(i) + '/conditions', value: {'ready': false, 'serving': false}})
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: byway-hide-primary-addresses
spec:
  policyName: byway-hide-primary-addresses
---
# The same for the older Endpoints objects.
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: byway-hide-primary-endpoints
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector:
      matchLabels:
        service.kubernetes.io/service-proxy-name: multus-proxy
        endpoints.kubernetes.io/managed-by: endpoint-controller
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [endpoints] }
  matchConditions:
    {{- include "byway.stillOptedIn" . | nindent 4 }}
    # One that its owner has taken over keeps Kubernetes' label.
    - name: lists-pods
      expression: has(object.subsets) && object.subsets.all(s, !has(s.addresses) || s.addresses.all(a, has(a.targetRef)))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.subsets.transformList(i, s, has(s.addresses), JSONPatch{op: 'add',
            path: '/subsets/' + string(i) + '/notReadyAddresses', value: s.addresses + s.?notReadyAddresses.orValue([])}) +
          object.subsets.transformList(i, s, has(s.addresses), JSONPatch{op: 'remove',
            path: '/subsets/' + string(i) + '/addresses'})
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: byway-hide-primary-endpoints
spec:
  policyName: byway-hide-primary-endpoints
{{- end }}
