# RKE2 uses the default paths. Add `placement: multus` if its `cni` setting lists multus.
paths:
  cniBinDir: /opt/cni/bin
  cniConfDir: /etc/cni/net.d
