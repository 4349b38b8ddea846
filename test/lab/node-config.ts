import { API_ADDRESS, nodeNetworks } from './addresses';
import { PAUSE_IMAGE } from './image';
import type { KeyPair } from './pki';

export const CNI_BIN_DIR = '/opt/cni/bin';
export const CNI_CONF_DIR = '/etc/cni/net.d';
export const STATIC_POD_DIR = '/var/lib/kubelet/manifests';
export const PRIMARY_CONFLIST = `${CNI_CONF_DIR}/10-lab.conflist`;

export function primaryConflist(index: number): object {
  const ipam = { type: 'host-local', ranges: nodeNetworks(index).map(({ pods }) => [{ subnet: pods }]) };
  return {
    cniVersion: '1.0.0',
    name: 'cluster',
    plugins: [
      { type: 'bridge', bridge: 'cni0', isDefaultGateway: true, hairpinMode: true, ipam },
      { type: 'portmap', capabilities: { portMappings: true } },
    ],
  };
}

export const CONTAINERD_CONFIG = `
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${PAUSE_IMAGE}"
  # Without CAP_SYS_RESOURCE, a sandbox can't be given its usual score.
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "${CNI_BIN_DIR}"
  conf_dir = "${CNI_CONF_DIR}"
`;

export function kubeletConfig(authority: KeyPair, own: KeyPair): object {
  return {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    authentication: { x509: { clientCAFile: authority.cert } },
    tlsCertFile: own.cert,
    tlsPrivateKeyFile: own.key,
    cgroupDriver: 'cgroupfs',
    failCgroupV1: false,
    failSwapOn: false,
    oomScoreAdj: 0,
    resolvConf: '',
    clusterDNS: [API_ADDRESS],
    clusterDomain: 'cluster.local',
    staticPodPath: STATIC_POD_DIR,
    volumePluginDir: '/var/lib/kubelet/volume-plugins',
    // A collected image could never be pulled again.
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '100Mi' },
  };
}
