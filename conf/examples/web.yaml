# A Service on a macvlan network, its backends and a client.
#   kubectl apply -f web.yaml
#   kubectl exec client -- wget -qO- http://web
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: data
spec:
  # Set "master" to your nodes' interface on that network. "type" and "range" are all that "ipam" needs.
  # The other two keys leave the pool and the router of load-balancer.yaml their addresses.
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
apiVersion: v1
kind: Service
metadata:
  name: web
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: data
spec:
  selector:
    app: web
  ports:
    - port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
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
        k8s.v1.cni.cncf.io/networks: data
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: web
          image: busybox:1.37
          # Serves one page, which has the pod's name and its secondary address.
          command:
            - sh
            - -c
            - |
              echo "$(hostname) $(ip -4 -o address show net1 | awk -F '[ /]+' '{ print $4 }')" >/tmp/index.html
              exec httpd -f -v -p 8080 -h /tmp
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            tcpSocket:
              port: http
            periodSeconds: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: client
  annotations:
    k8s.v1.cni.cncf.io/networks: data
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: client
      image: busybox:1.37
      command: [sleep, '2147483647']
