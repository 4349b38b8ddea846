# Generated from conf/chart and conf/crds by `npm run manifest`. Edit those.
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
---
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
---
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loadbalancers.byway.dev
spec:
  group: byway.dev
  scope: Cluster
  names:
    kind: LoadBalancer
    plural: loadbalancers
    singular: loadbalancer
    shortNames: [lb]
    categories: [byway]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Class, type: string, jsonPath: .spec.className }
        - { name: Bandwidth, type: string, jsonPath: .spec.bandwidth }
        - { name: Allocated, type: string, jsonPath: .status.allocated }
        - { name: Phase, type: string, jsonPath: .status.phase }
        - { name: Active, type: string, jsonPath: .status.active }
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
          description: Capacity that claims share, served by gateway pods on a secondary network.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: give it a name of at most 63 characters, as that is a label value on its pods
          properties:
            spec:
              type: object
              required: [className]
              properties:
                className:
                  description: The name of a LoadBalancerClass.
                  type: string
                  maxLength: 253
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      message: write a LoadBalancerClass's name, such as public, without byway.dev/
                    - rule: self == oldSelf
                      message: className is immutable; make another balancer
                bandwidth:
                  description: Bits per second that claims may reserve in all. By default, the class's.
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                    - rule: >-
                        type(self) == int ? self >= 0 && self < 1000000000000000 :
                        self.matches('^([0-9]{1,15}|[0-9]{1,6}([.][0-9]{1,3})?(k|Ki|[MG]i?)|[0-9]{1,3}([.][0-9]{1,3})?Ti?)$')
                      message: write bits per second as a number with k, M, G or T, such as 500M or 2.5G (500m would be half a bit)
            status:
              description: All that agents believe about the balancer.
              type: object
              properties:
                phase:
                  description: Pending until a gateway holds its addresses, then Ready; Terminating once deleted.
                  type: string
                allocated:
                  description: Bits per second that claims have reserved.
                  type: string
                idleSince: { type: string, format: date-time }
                reclaimPolicy:
                  description: The class's, kept for when the class is gone. Absent on one that an administrator made.
                  type: string
                network:
                  description: The attachment that the gateways join.
                  type: string
                routers:
                  description: Next hops for clients off the link, one of each family at most.
                  type: array
                  items: { type: string }
                routerID:
                  description: The VRRP router ID, unique among the network's balancers.
                  type: integer
                  minimum: 1
                  maximum: 255
                sharedAddresses:
                  description: Where NodePort Services are served.
                  type: array
                  items: { type: string }
                active:
                  description: The gateway pod that holds the addresses.
                  type: string
                members:
                  description: The gateway pods, in the namespace byway-gateways.
                  type: array
                  items:
                    type: object
                    required: [name, uid, addresses, admitted]
                    properties:
                      name: { type: string }
                      uid: { type: string }
                      node: { type: string }
                      addresses: { type: array, items: { type: string } }
                      mac: { type: string }
                      staticAddresses: { type: array, items: { type: string } }
                      admitted:
                        description: The running members know of it, so it may join the election.
                        type: boolean
                      index:
                        description: Selects the next hop through which backends reply to it.
                        type: integer
                        minimum: 0
                        maximum: 7
                      publicKey:
                        description: The other members share their state only with whoever has the private half.
                        type: string
                      bgp:
                        description: Present on one that was made from a class with bgp.
                        type: object
                        required: [announcing, sessions]
                        properties:
                          announcing: { type: boolean }
                          sessions:
                            type: array
                            items:
                              type: object
                              required: [peerAddress, state, families, bfd]
                              properties:
                                peerAddress: { type: string }
                                state: { type: string }
                                families: { type: array, items: { type: string } }
                                bfd: { type: boolean }
                shares:
                  description: Who has which addresses, bandwidth and ports.
                  type: array
                  items:
                    type: object
                    required: [id, type, addresses, bandwidth, ports]
                    properties:
                      id: { type: string }
                      type: { type: string, enum: [LoadBalancer, NodePort, ExternalIP] }
                      claim: { type: string }
                      addresses: { type: array, items: { type: string } }
                      bandwidth: { type: integer, format: int64, minimum: 0 }
                      ports:
                        type: array
                        items:
                          type: object
                          required: [protocol, port, service]
                          properties:
                            protocol: { type: string, enum: [TCP, UDP, SCTP] }
                            port: { type: integer, minimum: 1, maximum: 65535 }
                            service:
                              type: object
                              required: [namespace, name, uid, port]
                              properties:
                                namespace: { type: string }
                                name: { type: string }
                                uid: { type: string }
                                port: { type: integer, minimum: 1, maximum: 65535 }
                conditions:
                  description: Ready and Degraded.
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
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: peerslices.byway.dev
spec:
  group: byway.dev
  scope: Cluster
  names:
    kind: PeerSlice
    plural: peerslices
    singular: peerslice
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: >-
            Some of the addresses that the selectors of MultiNetworkPolicies and restricted Services stand for.
            Byway's controller writes these objects, and its agents read them.
          type: object
          properties:
            entries:
              description: Each has addresses of pods that the same selectors match.
              type: array
              items:
                type: object
                required: [attachment, selectors, addresses]
                properties:
                  attachment: { type: string }
                  selectors:
                    description: Their IDs.
                    type: array
                    items: { type: string }
                  ports:
                    description: Those of the pods' ports that an egress rule names.
                    type: array
                    items:
                      type: object
                      required: [name, protocol, port]
                      properties:
                        name: { type: string }
                        protocol: { type: string, enum: [TCP, UDP, SCTP] }
                        port: { type: integer, minimum: 1, maximum: 65535 }
                  closed:
                    description: The pods' ports to which gateways forward only for Services of this namespace.
                    type: object
                    required: [namespace]
                    properties:
                      namespace: { type: string }
                      ports:
                        description: If absent, all ports.
                        type: array
                        items:
                          type: object
                          required: [protocol, first, last]
                          properties:
                            protocol: { type: string, enum: [TCP, UDP, SCTP] }
                            first: { type: integer }
                            last: { type: integer }
                  addresses:
                    type: array
                    items: { type: string }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podaddresses.byway.dev
spec:
  group: byway.dev
  scope: Cluster
  names:
    kind: PodAddress
    plural: podaddresses
    singular: podaddress
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Namespace, type: string, jsonPath: '.spec.holders[0].namespace' }
        - { name: Pod, type: string, jsonPath: '.spec.holders[0].pod' }
        - { name: Interface, type: string, jsonPath: '.spec.holders[0].interface' }
        - { name: Node, type: string, jsonPath: '.spec.holders[0].node' }
        - { name: Reserved-For, type: string, jsonPath: .spec.reservedFor.name }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: >-
            One address that Byway's IPAM has given to a pod. Its name is the address, with dashes for colons,
            followed by a dot and the range's network_name if that is set. Byway writes these objects.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [address]
              x-kubernetes-validations:
                - rule: has(self.reservedFor) == has(oldSelf.reservedFor) && (!has(self.reservedFor) || self.reservedFor == oldSelf.reservedFor)
                  message: reservedFor is immutable
              properties:
                address:
                  description: The address and its prefix length.
                  type: string
                  maxLength: 49
                holders:
                  description: The pods' interfaces that have it. There are two while a virtual machine migrates.
                  type: array
                  maxItems: 2
                  items:
                    type: object
                    required: [node, uid, interface, since]
                    properties:
                      node: { type: string, maxLength: 253 }
                      namespace: { type: string, maxLength: 63, pattern: '^[a-z0-9][-a-z0-9]*$' }
                      pod: { type: string, maxLength: 253, pattern: '^[a-z0-9][-a-z0-9.]*$' }
                      uid:
                        description: The UID that the runtime knows the pod by, or else the container's ID.
                        type: string
                        maxLength: 200
                        pattern: '^[a-zA-Z0-9][-\w.]*$'
                      interface: { type: string, maxLength: 15, pattern: '^[^/\x00-\x20]+$' }
                      instance:
                        description: The UID of the VirtualMachineInstance that the pod runs.
                        type: string
                        maxLength: 63
                      adopted:
                        description: The pod had the address from another IPAM plugin.
                        type: boolean
                      contested:
                        description: Another pod had it too, so this pod's next sandbox doesn't get it.
                        type: boolean
                      since: { type: string, format: date-time }
                reservedFor:
                  description: What keeps the address while no pod holds it.
                  type: object
                  required: [kind, namespace, name]
                  properties:
                    kind: { type: string, enum: [StatefulSet, IPAMClaim] }
                    namespace: { type: string, maxLength: 63, pattern: '^[a-z0-9][-a-z0-9]*$' }
                    name: { type: string, maxLength: 253, pattern: '^[a-z0-9][-a-z0-9.]*$' }
                    ordinal: { type: integer, minimum: 0 }
                    interface: { type: string, maxLength: 15 }
---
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
# GKE admits pods of these classes outside kube-system only under a quota that names them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: byway-critical-pods
  namespace: byway-system
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical] }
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
# It has no rights, and its pods get no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: byway-gateway
  namespace: byway-gateways
automountServiceAccountToken: false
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
    resources: [network-attachment-definitions, multi-networkpolicies]
    verbs: [get, list, watch]
  - apiGroups: [byway.dev]
    resources: [podnetworks, loadbalancers, peerslices]
    verbs: [get, list, watch]
  # The policy byway-agent-addresses confines an agent's writes to its own node.
  - apiGroups: [byway.dev]
    resources: [podaddresses]
    verbs: [get, list, watch, create, patch, delete]
  # To give no pod a load balancer's address.
  - apiGroups: [networking.k8s.io]
    resources: [ipaddresses]
    verbs: [list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [ipamclaims]
    verbs: [get]
  # To tell a resource that is gone from a 404 that a proxy made up.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - network-attachment-definitions.k8s.cni.cncf.io
      - podnetworks.byway.dev
      - loadbalancers.byway.dev
      - podaddresses.byway.dev
      - peerslices.byway.dev
      - multi-networkpolicies.k8s.cni.cncf.io
    verbs: [get]
  # For the annotations network-status and byway.dev/pod-status, and the condition byway.dev/Addresses.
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
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [nodes, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    # An empty patch lets the admission policy act on a slice that is older than it.
    verbs: [list, watch, create, update, patch, delete]
  # Some clusters ask this of whoever sets blockOwnerDeletion on a slice.
  - apiGroups: ['']
    resources: [services/finalizers]
    verbs: [update]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions, multi-networkpolicies]
    verbs: [list, watch]
  - apiGroups: [byway.dev]
    resources: [podnetworks, addresspools]
    verbs: [list, watch, patch]
  - apiGroups: [byway.dev]
    resources: [loadbalancerclasses]
    verbs: [list, watch]
  - apiGroups: [byway.dev]
    resources: [loadbalancers, loadbalancerclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [byway.dev]
    resources:
      - podnetworks/status
      - addresspools/status
      - loadbalancerclasses/status
      - loadbalancers/status
      - loadbalancerclaims/status
    verbs: [patch]
  # For status.loadBalancer and the annotation byway.dev/portals.
  - apiGroups: ['']
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [networking.k8s.io]
    resources: [ipaddresses]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [byway.dev]
    resources: [podaddresses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [byway.dev]
    resources: [peerslices]
    verbs: [list, watch, create, patch, delete]
  # An address is kept while its StatefulSet's ordinal or its IPAMClaim exists.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [ipamclaims]
    verbs: [get, list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [ipamclaims/status]
    verbs: [patch]
  # A guest's addresses and readiness.
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  # An apply, unlike a plain create, can be confined to one name.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [network-attachment-definitions.k8s.cni.cncf.io, multi-networkpolicies.k8s.cni.cncf.io]
    verbs: [get, patch, create]
  # To tell a resource that is gone from a 404 that a proxy made up.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - podnetworks.byway.dev
      - addresspools.byway.dev
      - loadbalancerclasses.byway.dev
      - loadbalancers.byway.dev
      - loadbalancerclaims.byway.dev
      - podaddresses.byway.dev
      - peerslices.byway.dev
      - ipamclaims.k8s.cni.cncf.io
      - virtualmachineinstances.kubevirt.io
    verbs: [get]
  # To tell whether multus-service's controller still runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [multus-service-controller]
    verbs: [list, watch]
---
# Whoever may edit a namespace's Services may make claims there, but not write their status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
rules:
  - apiGroups: [byway.dev]
    resources: [loadbalancerclaims]
    verbs: [create, update, patch, delete, deletecollection]
  # As they may NetworkPolicies.
  - apiGroups: [k8s.cni.cncf.io]
    resources: [multi-networkpolicies]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [byway.dev]
    resources: [loadbalancerclaims]
    verbs: [get, list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [multi-networkpolicies]
    verbs: [get, list, watch]
---
# Pods and Services name attachments. Writing one is running a plugin as root, so no role of users may.
# The roles edit and admin include all that view has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-view-attachments
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [get, list, watch]
---
# Claims and Services name classes. These are in no namespace, so only a ClusterRoleBinding grants this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: byway-view-classes
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [byway.dev]
    resources: [loadbalancerclasses]
    verbs: [get, list, watch]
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
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [byway-adopted-attachments]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: byway-controller
  namespace: byway-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    # It reads what agents report of their gateway pods.
    verbs: [create, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [byway-controller]
    verbs: [get, update]
  # Tells the agents for which attachments it has adopted the running pods' addresses.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [byway-adopted-attachments]
    verbs: [create, patch]
  # Tells the next leader which guest or pod had a reported address first.
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames:
      - byway-reported-addresses-0
      - byway-reported-addresses-1
      - byway-reported-addresses-2
      - byway-reported-addresses-3
      - byway-reported-addresses-4
      - byway-reported-addresses-5
      - byway-reported-addresses-6
      - byway-reported-addresses-7
      - byway-reported-addresses-8
      - byway-reported-addresses-9
      - byway-reported-addresses-a
      - byway-reported-addresses-b
      - byway-reported-addresses-c
      - byway-reported-addresses-d
      - byway-reported-addresses-e
      - byway-reported-addresses-f
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: byway-controller
  namespace: byway-gateways
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, create, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch, create, patch, delete]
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
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: byway-controller
  namespace: byway-gateways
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
          image: byway.invalid/byway:0.1.0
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
          image: byway.invalid/byway:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --metrics-address=:9476
            - --log-level=info
            - --cluster-domain=cluster.local
            - --gateway-image=byway.invalid/byway:0.1.0
            - --gateway-pull-policy=IfNotPresent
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
  name: byway-agent-addresses
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [byway.dev], apiVersions: ['*'], operations: [CREATE, UPDATE, DELETE], resources: [podaddresses] }
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:byway-system:byway-agent'
  variables:
    # A pod's token names its node. One that names none may change nothing.
    - name: nodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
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
    - expression: variables.containers.all(c, c.image == 'byway.invalid/byway:0.1.0')
      message: a gateway pod may run only the image byway.invalid/byway:0.1.0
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
  name: byway-agent-addresses
spec:
  policyName: byway-agent-addresses
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: byway-gateways
spec:
  policyName: byway-gateways
  validationActions: [Deny]
