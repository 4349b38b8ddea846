# DNS names for a StatefulSet's secondary addresses. It uses the attachment "data" of web.yaml.
#   db.<namespace>.svc.cluster.local             primary addresses, as before
#   db-data.<namespace>.svc.cluster.local        secondary addresses only (A, AAAA and SRV)
#   db-0.db-data.<namespace>.svc.cluster.local   one pod's secondary address
#
# With Byway's IPAM a pod keeps its address, on any node, until the StatefulSet is scaled below it or deleted:
#   kubectl get podaddresses
#   kubectl delete pod db-0
#   kubectl get podaddresses       # the new db-0 has the same address
#
# The Service that a chart brings. Its spec.selector makes Kubernetes publish primary addresses.
apiVersion: v1
kind: Service
metadata:
  name: db
spec:
  clusterIP: None
  selector:
    app: db
  ports:
    - name: sql
      port: 5432
---
# A second one, with the selector as an annotation: only Byway publishes addresses for it. With the policy of
# hide-primary-addresses.yaml, spec.selector does as well.
apiVersion: v1
kind: Service
metadata:
  name: db-data
  labels:
    service.kubernetes.io/service-proxy-name: multus-proxy
  annotations:
    k8s.v1.cni.cncf.io/service-network: data
    byway.dev/selector: app=db
spec:
  clusterIP: None
  ports:
    - name: sql
      port: 5432
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  # Pods get names of their own under this Service alone.
  serviceName: db-data
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: db
  template:
    metadata:
      labels:
        app: db
      annotations:
        k8s.v1.cni.cncf.io/networks: data
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: db
          image: busybox:1.37
          command: [nc, -ll, -p, '5432', -e, hostname]
