# What dns-outside.yaml stands on: a dual-stack network with a router, a pool and a class.
# Its pool and class have the same names as load-balancer.yaml's, so apply one or the other.
apiVersion: v1
kind: Namespace
metadata:
  name: outside
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: vlan10
  namespace: outside
spec:
  # Set "master" to your nodes' interface. Gateways reply to other subnets through IPAM's "gateway".
  config: |
    {
      "cniVersion": "1.0.0",
      "type": "macvlan",
      "master": "data0",
      "ipam": {
        "type": "byway",
        "ipRanges": [
          { "range": "198.51.100.0/24", "range_end": "198.51.100.127", "gateway": "198.51.100.1" },
          { "range": "2001:db8:10::/64", "range_end": "2001:db8:10::ff", "gateway": "2001:db8:10::1" }
        ]
      }
    }
---
apiVersion: byway.dev/v1alpha1
kind: AddressPool
metadata:
  name: vlan10
spec:
  network: outside/vlan10
  # On the link, and outside IPAM's ranges.
  cidrs: [198.51.100.128/26, '2001:db8:10::1:0/112']
---
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClass
metadata:
  name: vlan10
spec:
  network: outside/vlan10
  bandwidth: 10G
