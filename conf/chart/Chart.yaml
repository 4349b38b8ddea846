apiVersion: v2
name: byway
description: Kubernetes Services on pods' secondary networks
type: application
version: 0.1.0
appVersion: 0.1.0
# The admission policies, and tokens that name their node, came with 1.30.
kubeVersion: '>=1.30.0-0'
keywords: [cni, multus, service, macvlan, sr-iov]
