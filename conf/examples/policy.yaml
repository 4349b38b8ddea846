# After web.yaml: on the network "data", the web pods take connections only from pods labelled role=client.
#   kubectl apply -f policy.yaml
#   kubectl exec client -- timeout 2 wget -qO- http://web    # times out
#   byway explain web --from client    # says why
#   kubectl label pod client role=client
#   kubectl exec client -- wget -qO- http://web
apiVersion: k8s.cni.cncf.io/v1beta1
kind: MultiNetworkPolicy
metadata:
  name: web
  annotations:
    k8s.v1.cni.cncf.io/policy-for: data
spec:
  podSelector:
    matchLabels:
      app: web
  ingress:
    - from:
        - podSelector:
            matchLabels:
              role: client
      ports:
        - port: http
