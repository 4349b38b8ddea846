# A Service that hosts outside the cluster reach at 192.0.2.130, on the network of its pods.
#   kubectl apply -f load-balancer.yaml
#   curl http://192.0.2.130        # on any machine of that network
#
# Outside the namespace "default", change byway.dev/allowed-namespaces below.
#
# An administrator makes the first four objects, once for each network.
apiVersion: v1
kind: Namespace
metadata:
  name: infra
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: vlan10
  namespace: infra
  annotations:
    # The namespaces whose pods may join, besides its own. The class's gateways always may.
    byway.dev/allowed-namespaces: default
spec:
  # Set "master" to your nodes' interface on that network. The pods' range must end before the pool begins.
  # Replies to clients in other subnets go through "gateway".
  config: |
    {
      "cniVersion": "1.0.0",
      "type": "macvlan",
      "master": "data0",
      "ipam": {
        "type": "byway",
        "range": "192.0.2.0/24",
        "range_end": "192.0.2.127",
        "gateway": "192.0.2.1"
      }
    }
---
apiVersion: byway.dev/v1alpha1
kind: AddressPool
metadata:
  name: vlan10
spec:
  network: infra/vlan10
  cidrs: [192.0.2.128/26]
---
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClass
metadata:
  name: vlan10
spec:
  network: infra/vlan10
  bandwidth: 3G
---
# The claim keeps the address and the bandwidth, also while the Service is deleted and made again.
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClaim
metadata:
  name: shop
spec:
  className: vlan10
  bandwidth: 500M
  addresses: [192.0.2.130]
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: infra/vlan10
    byway.dev/claim: shop
spec:
  type: LoadBalancer
  loadBalancerClass: byway.dev/vlan10
  allocateLoadBalancerNodePorts: false
  selector:
    app: shop
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
      annotations:
        k8s.v1.cni.cncf.io/networks: infra/vlan10
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: shop
          image: busybox:1.37
          command: [sh, -c, 'hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
