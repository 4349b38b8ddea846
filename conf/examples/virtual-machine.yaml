# A KubeVirt guest that backs the Service "guest", and reaches the Service "mirror" at 203.0.113.130.
#   kubectl apply -f virtual-machine.yaml
#   curl http://guest              # in any pod on the network "vms"
#   curl http://203.0.113.130      # in the guest
#
# It needs KubeVirt with its ipam-extensions, and on each node a bridge br-vms with a port on that network.
# Outside the namespace "default", change the network of the pool and the class.
#
# An administrator makes the first three objects, once for each network.
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: vms
spec:
  # Not macvlan, which takes no frames for a guest's hardware address.
  # With allowPersistentIPs a guest keeps its address through restarts and migrations.
  config: |
    {
      "cniVersion": "1.0.0",
      "name": "vms",
      "type": "bridge",
      "bridge": "br-vms",
      "allowPersistentIPs": true,
      "ipam": { "type": "byway", "range": "203.0.113.0/24", "range_end": "203.0.113.99" }
    }
---
apiVersion: byway.dev/v1alpha1
kind: AddressPool
metadata:
  name: vms
spec:
  network: default/vms
  cidrs: [203.0.113.128/26]
---
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClass
metadata:
  name: vms
spec:
  network: default/vms
  bandwidth: 1G
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: guest
spec:
  runStrategy: Always
  template:
    metadata:
      # KubeVirt copies these to the launcher pod, where the Service finds them.
      labels:
        app: guest
    spec:
      domain:
        memory:
          guest: 1Gi
        devices:
          interfaces:
            - name: vms
              bridge: {}
          disks:
            - name: system
              disk: { bus: virtio }
            - name: cloud-init
              disk: { bus: virtio }
      networks:
        - name: vms
          multus:
            networkName: vms
      volumes:
        - name: system
          containerDisk:
            image: quay.io/containerdisks/fedora:latest
        - name: cloud-init
          cloudInitNoCloud:
            userData: |
              #cloud-config
              runcmd:
                - mkdir -p /srv/www && hostname >/srv/www/index.html
                - systemd-run python3 -m http.server -d /srv/www 8080
---
apiVersion: v1
kind: Service
metadata:
  name: guest
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: vms
spec:
  selector:
    app: guest
  ports:
    - port: 80
      targetPort: 8080
---
# A guest has none of Byway's rules, and so can't reach a ClusterIP. It connects to a load balancer's address.
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClaim
metadata:
  name: mirror
spec:
  className: vms
  addresses: [203.0.113.130]
---
apiVersion: v1
kind: Service
metadata:
  name: mirror
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: vms
    byway.dev/claim: mirror
spec:
  type: LoadBalancer
  loadBalancerClass: byway.dev/vms
  allocateLoadBalancerNodePorts: false
  selector:
    app: mirror
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mirror
spec:
  selector:
    matchLabels:
      app: mirror
  template:
    metadata:
      labels:
        app: mirror
      annotations:
        k8s.v1.cni.cncf.io/networks: vms
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: mirror
          image: busybox:1.37
          command: [sh, -c, 'hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
