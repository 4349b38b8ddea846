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
