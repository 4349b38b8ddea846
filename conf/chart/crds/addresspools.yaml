apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addresspools.byway.dev
spec:
  group: byway.dev
  scope: Cluster
  names:
    kind: AddressPool
    plural: addresspools
    singular: addresspool
    shortNames: [pool]
    categories: [byway]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Network, type: string, jsonPath: .spec.network }
        - { name: CIDRs, type: string, jsonPath: .spec.cidrs }
        - { name: Allocation, type: string, jsonPath: .spec.allocation }
        - { name: Used, type: string, jsonPath: .status.used }
        - { name: Free, type: string, jsonPath: .status.free }
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - {
            name: Reason,
            type: string,
            jsonPath: '.status.conditions[?(@.type=="Ready")].reason',
            priority: 1,
          }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Addresses on a secondary network at which hosts outside the cluster can reach Services.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [network, cidrs]
              properties:
                network:
                  description: The attachment, as namespace/name, on whose network the addresses are.
                  type: string
                  maxLength: 317
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?/[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      message: write a NetworkAttachmentDefinition's namespace/name, such as infra/vlan10
                    - rule: self == oldSelf
                      message: network is immutable; make another pool
                cidrs:
                  description: The ranges, of either family. Pools may overlap; the narrowest range decides about an address.
                  type: array
                  minItems: 1
                  maxItems: 64
                  x-kubernetes-list-type: set
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cidrs is immutable; add another pool, which may overlap this one
                  items:
                    type: string
                    maxLength: 49
                    x-kubernetes-validations:
                      - rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                        message: write a range as its first address and a prefix length, such as 192.0.2.128/26 or 2001:db8:10::/64
                      - rule: '!isCIDR(self) || cidr(self).ip().isGlobalUnicast()'
                        message: write a range of unicast addresses, not unspecified, loopback, link-local or multicast ones
                allocation:
                  description: Auto gives any address, Manual only those asked for, and Drain no more.
                  type: string
                  enum: [Auto, Manual, Drain]
                  default: Auto
                namespaceSelector:
                  description: The namespaces that may take addresses. Absent, all may.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 64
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
                          values: { type: array, maxItems: 256, items: { type: string, maxLength: 63 } }
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
            status:
              type: object
              properties:
                used:
                  description: Addresses given out.
                  type: string
                free:
                  description: Addresses left. A string, as a /64 overflows a number.
                  type: string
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
