# Talos has neither glibc nor libstdc++, so the plugin can't run on its nodes. Multus must attach the
# networks, and the agent adopts the running pods.
placement: none
paths:
  cniBinDir: /opt/cni/bin
  cniConfDir: /etc/cni/net.d
