# A site behind an Ingress. It needs the chart's value ingress.enabled.
#   address=$(kubectl -n shop get ingress shop -o jsonpath='{.status.loadBalancer.ingress[0].ip}')
#   curl -H 'Host: shop.example' http://$address/
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
# The administrator's part: a network, a pool, and two classes.
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: vlan30
  namespace: shop
spec:
  # Set "master" to your nodes' interface.
  config: |
    {
      "cniVersion": "1.0.0",
      "type": "macvlan",
      "master": "data0",
      "ipam": { "type": "byway", "range": "198.18.30.0/24", "range_start": "198.18.30.10", "range_end": "198.18.30.127" }
    }
---
apiVersion: byway.dev/v1alpha1
kind: AddressPool
metadata:
  name: vlan30
spec:
  network: shop/vlan30
  cidrs: [198.18.30.128/26]
---
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClass
metadata:
  name: vlan30
spec:
  network: shop/vlan30
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: vlan30
spec:
  controller: byway.dev/ingress
  parameters: { apiGroup: byway.dev, kind: LoadBalancerClass, name: vlan30 }
---
# The tenant's part.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  namespace: shop
spec:
  ingressClassName: vlan30
  rules:
    - host: shop.example
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: { service: { name: shop, port: { number: 80 } } }
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: shop
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: vlan30
spec:
  selector:
    app: shop
  ports:
    - { port: 80, targetPort: 8080 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: shop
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
        k8s.v1.cni.cncf.io/networks: vlan30
    spec:
      terminationGracePeriodSeconds: 4
      containers:
        - name: site
          image: busybox:1.37
          command: [sh, -c, 'hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          readinessProbe:
            tcpSocket: { port: 8080 }
            periodSeconds: 1
          # It goes on answering until the proxies have heard that it stops.
          lifecycle:
            preStop: { sleep: { seconds: 3 } }
