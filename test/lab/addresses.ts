/** The lab's address plan. None of it is routed to or from the real machine. */

export const API_ADDRESS = '10.10.0.1';
export const API_PORT = 6443;
/** The API server's URL from inside the lab. */
export const API_URL = `https://${API_ADDRESS}:${API_PORT}`;

export const SERVICE_CIDRS = ['10.96.0.0/16', 'fd96::/108'];
export const KUBERNETES_SERVICE_ADDRESS = '10.96.0.1';
export const POD_CIDRS = ['10.244.0.0/16', 'fd44::/16'];

/** The bridge of the nodes' `eth0`. */
export const CLUSTER_BRIDGE = 'br-cluster';
/** The bridge of the nodes' `data0`: a bare link, for secondary networks. */
export const DATA_BRIDGE = 'br-data';

/** Node `index`, counted from 1: its address and its pods' subnet, in each family. */
export function nodeNetworks(index: number): { address: string; prefix: number; pods: string }[] {
  return [
    { address: `10.10.0.${10 + index}`, prefix: 24, pods: `10.244.${index}.0/24` },
    { address: `fd10::${10 + index}`, prefix: 64, pods: `fd44:${index}::/64` },
  ];
}
