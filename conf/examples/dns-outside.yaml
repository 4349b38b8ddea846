# The cluster's DNS names for hosts outside it: a CoreDNS of their own behind a load balancer.
# It needs outside.yaml. With statefulset.yaml in the namespace "outside" and on the network "vlan10":
#   dig @198.51.100.153 db-0.db-data.outside.svc.cluster.local
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClaim
metadata:
  name: dns
  namespace: outside
spec:
  className: vlan10
  # Resolvers are configured by address, so ask for one.
  addresses: [198.51.100.153]
---
apiVersion: v1
kind: Service
metadata:
  name: dns
  namespace: outside
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: vlan10
    byway.dev/claim: dns
spec:
  type: LoadBalancer
  loadBalancerClass: byway.dev/vlan10
  allocateLoadBalancerNodePorts: false
  selector:
    app: dns
  ports:
    - { name: udp, protocol: UDP, port: 53, targetPort: 1053 }
    - { name: tcp, protocol: TCP, port: 53, targetPort: 1053 }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: dns
  namespace: outside
data:
  # It answers for one namespace, and forwards nothing.
  Corefile: |
    cluster.local:1053 {
      errors
      ready :8181
      kubernetes {
        namespaces outside
      }
    }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dns
  namespace: outside
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outside-dns
rules:
  - apiGroups: ['']
    resources: [namespaces, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outside-dns
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outside-dns }
subjects:
  - { kind: ServiceAccount, name: dns, namespace: outside }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dns
  namespace: outside
spec:
  replicas: 2
  selector:
    matchLabels:
      app: dns
  template:
    metadata:
      labels:
        app: dns
      annotations:
        k8s.v1.cni.cncf.io/networks: vlan10
    spec:
      serviceAccountName: dns
      containers:
        - name: coredns
          image: registry.k8s.io/coredns/coredns:v1.12.1
          args: [-conf, /etc/coredns/Corefile]
          readinessProbe:
            httpGet: { path: /ready, port: 8181 }
            periodSeconds: 2
          volumeMounts:
            - { name: config, mountPath: /etc/coredns }
      volumes:
        - name: config
          configMap: { name: dns }
