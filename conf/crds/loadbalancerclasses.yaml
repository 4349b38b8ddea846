apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loadbalancerclasses.byway.dev
spec:
  group: byway.dev
  scope: Cluster
  names:
    kind: LoadBalancerClass
    plural: loadbalancerclasses
    singular: loadbalancerclass
    shortNames: [lbclass]
    categories: [byway]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Network, type: string, jsonPath: .spec.network }
        - { name: Bandwidth, type: string, jsonPath: .spec.bandwidth }
        - { name: Max, type: integer, jsonPath: .spec.maxLoadBalancers }
        - { name: Reclaim, type: string, jsonPath: .spec.reclaimPolicy }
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
          description: How load balancers are provisioned on one network. A Service names it as byway.dev/<name>.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 59
              message: give it a name of at most 59 characters, as its balancers' names are label values
          properties:
            spec:
              type: object
              required: [network]
              properties:
                network:
                  description: The attachment, as namespace/name, that gateways join and whose network's pools they draw on.
                  type: string
                  maxLength: 317
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?/[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      message: write a NetworkAttachmentDefinition's namespace/name, such as infra/vlan10
                    - rule: self == oldSelf
                      message: network is immutable; make another class
                bandwidth:
                  description: Bits per second of each balancer that is provisioned.
                  x-kubernetes-int-or-string: true
                  default: 10G
                  x-kubernetes-validations:
                    - rule: >-
                        type(self) == int ? self >= 0 && self < 1000000000000000 :
                        self.matches('^([0-9]{1,15}|[0-9]{1,6}([.][0-9]{1,3})?(k|Ki|[MG]i?)|[0-9]{1,3}([.][0-9]{1,3})?Ti?)$')
                      message: write bits per second as a number with k, M, G or T, such as 500M or 2.5G (500m would be half a bit)
                maxLoadBalancers:
                  description: None is provisioned once the class has this many. With 0 it has only those that an administrator makes.
                  type: integer
                  minimum: 0
                  maximum: 255
                  default: 4
                reclaimPolicy:
                  description: What becomes of a provisioned balancer that has been idle for idleSeconds.
                  type: string
                  enum: [Delete, Retain]
                  default: Delete
                idleSeconds:
                  type: integer
                  minimum: 0
                  maximum: 2000000
                  default: 300
                gateway:
                  description: The pods of each balancer. A change replaces them one at a time.
                  type: object
                  default: {}
                  properties:
                    replicas:
                      description: With bgp all carry traffic. Without, one does and the rest stand by, each on a node of its own.
                      type: integer
                      minimum: 1
                      maximum: 8
                      default: 2
                    nodeSelector:
                      type: object
                      additionalProperties: { type: string, maxLength: 63 }
                    tolerations:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        properties:
                          key: { type: string }
                          operator: { type: string, enum: [Equal, Exists] }
                          value: { type: string }
                          effect: { type: string, enum: ['', NoSchedule, PreferNoSchedule, NoExecute] }
                          tolerationSeconds: { type: integer, format: int64 }
                    resources:
                      description: As a container's. The attachment's device is added.
                      type: object
                      properties:
                        requests:
                          type: object
                          additionalProperties: { x-kubernetes-int-or-string: true }
                        limits:
                          type: object
                          additionalProperties: { x-kubernetes-int-or-string: true }
                    addresses:
                      description: The gateways' own addresses, where IPAM is static or absent. Each pod takes one of each family.
                      type: array
                      maxItems: 512
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        maxLength: 49
                        x-kubernetes-validations:
                          - rule: >-
                              isCIDR(self) && cidr(self).ip().isGlobalUnicast() &&
                              cidr(self).prefixLength() < (cidr(self).ip().family() == 4 ? 32 : 128)
                            message: write an address with its subnet's prefix length, such as 192.0.2.11/24 or 2001:db8::11/64, not /32 or /128
                    router:
                      description: The next hop for replies to clients off the link, or one of each family with a comma between. By default, IPAM's gateway.
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: >-
                            isIP(self) || size(self.split(',')) == 2 && self.matches('^[0-9.]+, ?[0-9a-fA-F:]+$') &&
                            isIP(self.find('^[0-9.]+')) && isIP(self.find('[0-9a-fA-F:]+$'))
                          message: write an address such as 192.0.2.1, or one of each family as 192.0.2.1,2001:db8::1
                bgp:
                  description: Every gateway announces the addresses to these routers. A change replaces the pods one at a time.
                  type: object
                  required: [myASN, peers]
                  properties:
                    myASN: { type: integer, format: int64, minimum: 1, maximum: 4294967295 }
                    peers:
                      type: array
                      minItems: 1
                      maxItems: 16
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [peerAddress]
                      items:
                        type: object
                        required: [peerAddress, peerASN]
                        properties:
                          peerAddress:
                            description: The router's address in the gateways' subnet.
                            type: string
                            maxLength: 45
                            x-kubernetes-validations:
                              - rule: isIP(self) && ip(self).isGlobalUnicast()
                                message: write the router's address on the network, such as 192.0.2.1 or 2001:db8::1, and not a link-local one
                          peerASN: { type: integer, format: int64, minimum: 1, maximum: 4294967295 }
                          passwordSecret:
                            description: A Secret in the namespace byway-gateways, whose key "password" is for TCP-MD5.
                            type: object
                            required: [name]
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                x-kubernetes-validations:
                                  - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                                    message: write the name of a Secret in the namespace byway-gateways
                              namespace:
                                type: string
                                maxLength: 63
                                x-kubernetes-validations:
                                  - rule: self == 'byway-gateways'
                                    message: put the Secret in the namespace byway-gateways, where the gateways can mount it
                    communities:
                      description: Set on every route.
                      type: array
                      maxItems: 32
                      items:
                        type: string
                        maxLength: 38
                        x-kubernetes-validations:
                          - rule: >-
                              self.matches('^[0-9]{1,5}:[0-9]{1,5}$') ?
                              self.split(':').all(part, int(part) <= 65535) :
                              self.matches('^large(:[0-9]{1,10}){3}$') &&
                              self.split(':').all(part, part == 'large' || int(part) <= 4294967295)
                            message: write two numbers up to 65535 as "64500:100", or a large community as "large:64500:1:2"
                    bfd:
                      description: Used where the peer answers it.
                      type: object
                      default: {}
                      properties:
                        intervalMs: { type: integer, minimum: 10, maximum: 60000, default: 100 }
                        detectMultiplier: { type: integer, minimum: 2, maximum: 255, default: 3 }
            status:
              type: object
              properties:
                conditions:
                  description: Ready.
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
