import { EXECUTABLE } from '../../build/paths';
import { SYSTEM_NAMESPACE } from '../../src/model/api/names';
import { API_URL } from '../../test/lab/addresses';
import { flags } from '../../test/lab/control-plane';
import type { BenchCluster } from './cluster';
import { PRIMARY_SUBNET, type Side } from './workload';

export interface Proxy {
  readonly name: string;
  readonly side: Side;
  readonly mode: 'nftables' | 'iptables';
}

export const BYWAY: Proxy = { name: 'byway', side: 'byway', mode: 'nftables' };
export const BYWAY_IPTABLES: Proxy = { name: 'byway-iptables', side: 'byway', mode: 'iptables' };
export const KUBE_PROXIES = (['nftables', 'iptables'] as const).map((mode): Proxy => ({
  name: `kube-proxy-${mode}`,
  side: 'kubernetes',
  mode,
}));
export const PROXIES = [BYWAY, ...KUBE_PROXIES, BYWAY_IPTABLES];

/** Each runs with the rights that it ships with. */
export async function commandOf(
  { side, mode }: Proxy,
  { api }: BenchCluster,
  node: string,
): Promise<string[]> {
  if (side === 'byway') {
    const kubeconfig = await api.kubeconfigFor(SYSTEM_NAMESPACE, 'byway-agent', {
      node,
      inside: true,
    });
    return [EXECUTABLE, 'agent', ...flags({ kubeconfig, 'node-name': node, backend: mode })];
  }
  const keys = await api.pki.issue('kube-proxy', '/CN=system:kube-proxy');
  const settings = flags({
    kubeconfig: api.pki.writeKubeconfig('kube-proxy', API_URL, keys),
    'proxy-mode': mode,
    'cluster-cidr': PRIMARY_SUBNET,
    // Despite its name, this holds for the nftables mode too.
    'iptables-min-sync-period': '0s',
    'kube-api-qps': 1000,
    'kube-api-burst': 1000,
    // Otherwise it would set nf_conntrack_max, which is machine-wide.
    'conntrack-max-per-core': 0,
    // Otherwise it would exit where the module nf_conntrack isn't loaded yet.
    'conntrack-tcp-timeout-established': '0s',
    'conntrack-tcp-timeout-close-wait': '0s',
    'oom-score-adj': 0,
  });
  return ['kube-proxy', ...settings];
}
