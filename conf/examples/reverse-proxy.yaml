# How an ingress controller uses a claim: one reverse proxy on one address serves two sites, whose
# backends it reaches by their Services on the same network. It needs outside.yaml.
#   address=$(kubectl -n outside get loadbalancerclaim sites -o jsonpath='{.status.addresses[0]}')
#   curl -H 'Host: shop.example' http://$address/
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClaim
metadata:
  name: sites
  namespace: outside
spec:
  className: vlan10
  bandwidth: 500M
---
apiVersion: v1
kind: Service
metadata:
  name: proxy
  namespace: outside
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: vlan10
    byway.dev/claim: sites
spec:
  type: LoadBalancer
  loadBalancerClass: byway.dev/vlan10
  allocateLoadBalancerNodePorts: false
  # The proxy sees its clients' own addresses.
  externalTrafficPolicy: Local
  selector:
    app: proxy
  ports:
    - { port: 80, targetPort: 8080 }
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: outside
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: vlan10
spec:
  selector:
    app: shop
  ports:
    - { port: 80, targetPort: 8080 }
---
apiVersion: v1
kind: Pod
metadata:
  name: shop
  namespace: outside
  labels:
    app: shop
  annotations:
    k8s.v1.cni.cncf.io/networks: vlan10
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: site
      image: busybox:1.37
      command: [sh, -c, 'hostname >/tmp/index.html && exec httpd -f -v -p 8080 -h /tmp']
---
apiVersion: v1
kind: Service
metadata:
  name: blog
  namespace: outside
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: vlan10
spec:
  selector:
    app: blog
  ports:
    - { port: 80, targetPort: 8080 }
---
apiVersion: v1
kind: Pod
metadata:
  name: blog
  namespace: outside
  labels:
    app: blog
  annotations:
    k8s.v1.cni.cncf.io/networks: vlan10
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: site
      image: busybox:1.37
      command: [sh, -c, 'hostname >/tmp/index.html && exec httpd -f -v -p 8080 -h /tmp']
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy
  namespace: outside
data:
  nginx.conf: |
    daemon off;
    pid /tmp/nginx.pid;
    error_log stderr;
    events {}
    http {
      access_log off;
      client_body_temp_path /tmp/body;
      proxy_temp_path /tmp/proxy;
      fastcgi_temp_path /tmp/fastcgi;
      uwsgi_temp_path /tmp/uwsgi;
      scgi_temp_path /tmp/scgi;
      proxy_set_header X-Forwarded-For $remote_addr;
      add_header X-Client $remote_addr;
      server {
        listen 8080;
        server_name shop.example;
        location / { proxy_pass http://shop.outside.svc.cluster.local; }
      }
      server {
        listen 8080;
        server_name blog.example;
        location / { proxy_pass http://blog.outside.svc.cluster.local; }
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: proxy
  namespace: outside
spec:
  replicas: 2
  selector:
    matchLabels:
      app: proxy
  template:
    metadata:
      labels:
        app: proxy
      annotations:
        k8s.v1.cni.cncf.io/networks: vlan10
    spec:
      securityContext: { runAsUser: 101, runAsGroup: 101 }
      containers:
        - name: nginx
          image: nginx:1.28-bookworm
          command: [nginx, -e, stderr, -c, /config/nginx.conf]
          readinessProbe:
            tcpSocket: { port: 8080 }
            periodSeconds: 2
          volumeMounts:
            - { name: config, mountPath: /config }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: proxy }
        - name: tmp
          emptyDir: {}
