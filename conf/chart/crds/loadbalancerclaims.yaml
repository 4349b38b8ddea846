apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loadbalancerclaims.byway.dev
spec:
  group: byway.dev
  scope: Namespaced
  names:
    kind: LoadBalancerClaim
    plural: loadbalancerclaims
    singular: loadbalancerclaim
    shortNames: [lbc]
    categories: [byway]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Class, type: string, jsonPath: .spec.className }
        - { name: Phase, type: string, jsonPath: .status.phase }
        - { name: Addresses, type: string, jsonPath: .status.addresses }
        - { name: Bandwidth, type: string, jsonPath: .spec.bandwidth }
        - { name: Balancer, type: string, jsonPath: .status.loadBalancerName }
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
          description: An address and a share of a load balancer, for the Services that name it in byway.dev/claim.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: >-
                !has(oldSelf.status) || !has(oldSelf.status.addresses) ||
                self.spec.className == oldSelf.spec.className &&
                (!has(self.spec.loadBalancerName) || !has(oldSelf.status.loadBalancerName) ||
                self.spec.loadBalancerName == oldSelf.status.loadBalancerName)
              message: className and loadBalancerName are immutable once the claim has been bound; make another claim
          properties:
            spec:
              type: object
              required: [className]
              x-kubernetes-validations:
                - rule: >-
                    !has(self.addresses) || !has(self.ipFamilies) ||
                    self.addresses.all(a, (a.contains(':') ? 'IPv6' : 'IPv4') in self.ipFamilies)
                  message: list the family of each of addresses in ipFamilies, or leave ipFamilies out
              properties:
                className:
                  description: The name of a LoadBalancerClass.
                  type: string
                  maxLength: 253
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: write a LoadBalancerClass's name, such as public, without byway.dev/
                bandwidth:
                  description: Bits per second, reserved for the claim and its limit each way. Absent or 0, it has neither.
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                    - rule: >-
                        type(self) == int ? self >= 0 && self < 1000000000000000 :
                        self.matches('^([0-9]{1,15}|[0-9]{1,6}([.][0-9]{1,3})?(k|Ki|[MG]i?)|[0-9]{1,3}([.][0-9]{1,3})?Ti?)$')
                      message: write bits per second as a number with k, M, G or T, such as 500M or 2.5G (500m would be half a bit)
                loadBalancerName:
                  description: Binds to this balancer only.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: write a LoadBalancer's name, such as public-1
                selector:
                  description: Binds only to a balancer with these labels. It has no effect on a claim that is bound.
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
                ipFamilies:
                  description: It gets one address of each. By default those of addresses, else IPv4, or IPv6 where the pools have nothing else.
                  type: array
                  minItems: 1
                  maxItems: 2
                  x-kubernetes-list-type: set
                  items: { type: string, enum: [IPv4, IPv6] }
                addresses:
                  description: Asks for these addresses, one of each family at most.
                  type: array
                  maxItems: 2
                  x-kubernetes-validations:
                    - rule: size(self) < 2 || self[0].contains(':') != self[1].contains(':')
                      message: ask for at most one IPv4 and one IPv6 address
                  items:
                    type: string
                    maxLength: 45
                    x-kubernetes-validations:
                      - rule: isIP(self)
                        message: write an address without a prefix length, such as 192.0.2.130 or 2001:db8:10::5
            status:
              type: object
              properties:
                phase:
                  description: Pending or Bound.
                  type: string
                loadBalancerName: { type: string, maxLength: 63 }
                addresses: { type: array, items: { type: string } }
                conditions:
                  description: Bound, and Ready, which is false while any part of the spec or a Service's port is refused.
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
