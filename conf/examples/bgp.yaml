# A Service behind two gateways that both carry traffic. The router takes BGP sessions from the network's subnet.
apiVersion: v1
kind: Namespace
metadata:
  name: routed
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: vlan20
  namespace: routed
spec:
  # Set "master" to your nodes' interface, and "gateway" to your router.
  config: |
    {
      "cniVersion": "1.0.0",
      "type": "macvlan",
      "master": "data0",
      "ipam": {
        "type": "byway",
        "ipRanges": [
          { "range": "198.18.20.0/24", "gateway": "198.18.20.1" },
          { "range": "2001:db8:18:20::/64", "gateway": "2001:db8:18:20::1" }
        ]
      }
    }
---
apiVersion: byway.dev/v1alpha1
kind: AddressPool
metadata:
  name: vlan20
spec:
  network: routed/vlan20
  # The router learns each address from the gateways, so these needn't be on any link.
  cidrs: [198.19.0.0/24, '2001:db8:19::/112']
---
apiVersion: v1
kind: Secret
metadata:
  name: vlan20-router
  namespace: byway-gateways
stringData:
  password: change-me
---
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClass
metadata:
  name: vlan20
spec:
  network: routed/vlan20
  bgp:
    myASN: 64501
    peers:
      - { peerAddress: 198.18.20.1, peerASN: 64500, passwordSecret: { name: vlan20-router } }
    communities: ['64500:100']
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: routed
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: vlan20
    byway.dev/selector: app=web
spec:
  type: LoadBalancer
  loadBalancerClass: byway.dev/vlan20
  ipFamilyPolicy: PreferDualStack
  ports:
    - { port: 80, targetPort: 8080 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: routed
spec:
  replicas: 2
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
      annotations:
        k8s.v1.cni.cncf.io/networks: vlan20
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: web
          image: busybox:1.37
          command: [sh, -c, 'hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
