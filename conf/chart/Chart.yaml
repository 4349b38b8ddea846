apiVersion: v2
name: byway
description: Kubernetes Services on pods' secondary networks
type: application
version: 0.1.0
appVersion: 0.1.0
# The CRDs' rules check CIDRs, which came with 1.31.
kubeVersion: '>=1.31.0-0'
keywords: [cni, multus, service, macvlan, sr-iov]
