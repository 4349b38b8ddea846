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
