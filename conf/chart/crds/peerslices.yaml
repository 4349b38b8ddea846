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
