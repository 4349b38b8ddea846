# Gateway API: a Traefik of your own behind a claim, with an HTTPRoute to ingress.yaml's Service.
# It needs ingress.yaml and Gateway API 1.5's CRDs, but not ingress.enabled.
#   address=$(kubectl -n shop get gateway shop -o jsonpath='{.status.addresses[0].value}')
#   curl -H 'Host: shop.example' http://$address/
apiVersion: byway.dev/v1alpha1
kind: LoadBalancerClaim
metadata:
  name: gateway
  namespace: shop
spec:
  className: vlan30
  bandwidth: 100M
---
apiVersion: v1
kind: Service
metadata:
  name: traefik
  namespace: shop
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: vlan30
    byway.dev/selector: app=traefik
    byway.dev/claim: gateway
spec:
  type: LoadBalancer
  loadBalancerClass: byway.dev/vlan30
  allocateLoadBalancerNodePorts: false
  # Traefik sees its clients' own addresses.
  externalTrafficPolicy: Local
  ports:
    - { port: 80, targetPort: 8000 }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: traefik
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: traefik
  namespace: shop
rules:
  - { apiGroups: [''], resources: [services, secrets, configmaps], verbs: [list, watch] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch] }
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, httproutes, grpcroutes, tlsroutes, referencegrants, backendtlspolicies]
    verbs: [list, watch]
  - {
      apiGroups: [gateway.networking.k8s.io],
      resources: [gateways/status, httproutes/status],
      verbs: [update],
    }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: traefik
  namespace: shop
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: traefik }
subjects:
  - { kind: ServiceAccount, name: traefik, namespace: shop }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop-traefik
rules:
  - { apiGroups: [''], resources: [namespaces], verbs: [list, watch] }
  - { apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [list, watch] }
  - {
      apiGroups: [gateway.networking.k8s.io],
      resources: [gatewayclasses/status],
      resourceNames: [shop],
      verbs: [update],
    }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shop-traefik
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shop-traefik }
subjects:
  - { kind: ServiceAccount, name: traefik, namespace: shop }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: traefik
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      app: traefik
  template:
    metadata:
      labels:
        app: traefik
      annotations:
        k8s.v1.cni.cncf.io/networks: vlan30
    spec:
      serviceAccountName: traefik
      securityContext: { runAsNonRoot: true, runAsUser: 65532 }
      containers:
        - name: traefik
          image: traefik:v3.7
          command: [traefik]
          args:
            - --global.checkNewVersion=false
            - --entryPoints.web.address=:8000
            - --providers.kubernetesGateway.namespaces=shop
            # It connects to ClusterIPs, which Byway translates. Slices may also list primary addresses.
            - --providers.kubernetesGateway.nativeLBByDefault=true
            - --providers.kubernetesGateway.statusAddress.service.namespace=shop
            - --providers.kubernetesGateway.statusAddress.service.name=traefik
          readinessProbe:
            tcpSocket: { port: 8000 }
            periodSeconds: 2
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: shop
spec:
  controllerName: traefik.io/gateway-controller
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: shop
  namespace: shop
spec:
  gatewayClassName: shop
  listeners:
    # Traefik's own port, not the Service's.
    - { name: web, protocol: HTTP, port: 8000, allowedRoutes: { namespaces: { from: Same } } }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
  namespace: shop
spec:
  parentRefs:
    - { group: gateway.networking.k8s.io, kind: Gateway, name: shop }
  hostnames: [shop.example]
  rules:
    - matches:
        - path: { type: PathPrefix, value: / }
      backendRefs:
        - { group: '', kind: Service, name: shop, port: 80, weight: 1 }
