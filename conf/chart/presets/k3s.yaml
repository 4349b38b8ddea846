# k3s 1.31.2 or later, with its own flannel. With --flannel-backend=none, k3s uses the default paths.
paths:
  cniBinDir: /var/lib/rancher/k3s/data/cni
  cniConfDir: /var/lib/rancher/k3s/agent/etc/cni/net.d
