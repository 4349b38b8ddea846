# OpenShift always has Multus.
placement: multus
openshift: true
paths:
  cniBinDir: /var/lib/cni/bin
  cniConfDir: /etc/kubernetes/cni/net.d
