import { ATTACHMENT, Link, PRIMARY_SUBNET } from './workload';

export const PRIMARY = {
  name: 'cluster',
  type: 'bridge',
  bridge: 'cni0',
  isDefaultGateway: true,
  ipam: { type: 'host-local', ranges: [[{ subnet: PRIMARY_SUBNET }]] },
};

export const MACVLAN = {
  name: 'data',
  type: 'macvlan',
  master: 'data0',
  ipam: {
    type: 'host-local',
    ranges: [[{ subnet: Link.subnet, rangeStart: Link.firstPod, rangeEnd: Link.lastPod }]],
  },
};

export const MACVLAN_WITH_BYWAY = {
  ...MACVLAN,
  ipam: { type: 'byway', range: Link.subnet, range_start: Link.firstPod, range_end: Link.lastPod },
};

export const PORTMAP = {
  name: 'cluster',
  type: 'portmap',
  runtimeConfig: { portMappings: [{ hostPort: 8000, containerPort: 80, protocol: 'tcp' }] },
};

/** Byway last in the node's conflist, as the runtime calls it for a pod with these annotations. */
export function bywayAttaching(annotations: Readonly<Record<string, string>>): Plugin {
  return {
    name: 'cluster',
    type: 'byway',
    runtimeConfig: { 'io.kubernetes.cri.pod-annotations': annotations },
  };
}

/** Byway inside an attachment's conflist, as Multus calls it. */
export const BYWAY_UNDER_MULTUS = { name: 'data', type: 'byway', network: ATTACHMENT };

export interface Plugin {
  readonly type: string;
  readonly [key: string]: unknown;
}

export interface CniResult {
  readonly ips: readonly { readonly address: string }[];
}

export function addressIn({ ips }: CniResult): string {
  return ips[0]?.address.split('/')[0] ?? '';
}
