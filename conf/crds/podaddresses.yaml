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
