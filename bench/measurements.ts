import { WITHOUT_AFFINITY } from './experiments/add-affinity';
import { FEW_IN_USE, SMALL_SUBNET } from './experiments/allocate';
import { WITHOUT_RULES } from './experiments/bulk';
import { PLAINLY_ROUTED } from './experiments/gateways';
import { HAND_DEPLOYED, INGRESSES } from './experiments/ingress';
import { HOST_LOCAL } from './experiments/ipam';
import { SLICE_CHANGE, WITHOUT_POLICIES } from './experiments/policy';
import type { SHAPES } from './cluster/large-services';
import { KUBE_PROXIES } from './cluster/proxies';

export type ExperimentName =
  | 'add-nothing'
  | 'add'
  | 'add-affinity'
  | 'delay'
  | 'ready'
  | 'change'
  | 'connect'
  | 'bulk'
  | 'dead-backend'
  | 'start'
  | 'failover'
  | 'gateways'
  | 'ingress'
  | 'ipam'
  | 'ipam-macvlan'
  | 'allocate'
  | 'policy';

/** One quantity that an experiment measures, at whatever scale. */
export interface Measurement {
  readonly name: string;
  readonly work: string;
  readonly experiment: ExperimentName;
  readonly quantity: string;
  readonly unit: 'ms' | 'µs' | 'MiB' | 'Gbit/s' | 'lost';
  /** The one with the lowest median is the row's peer. */
  readonly peers: readonly string[];
}

const peers = KUBE_PROXIES.map(({ name }) => name);
const timed = { quantity: 'time', unit: 'ms' } as const;
const ofAgent = { experiment: 'change', unit: 'MiB', peers } as const;
const ofPlugin = { experiment: 'add', peers: ['portmap'] } as const;
const ofConnection = { experiment: 'connect', unit: 'µs', peers: ['direct'] } as const;

export const CHANGE: Measurement = {
  name: 'change',
  work: 'Slice written → new backend reached',
  experiment: 'change',
  ...timed,
  peers,
};
export const START: Measurement = {
  name: 'start',
  work: 'Start → all Services work',
  experiment: 'start',
  ...timed,
  peers,
};
export const READY: Measurement = {
  name: 'ready',
  work: 'Pod Ready → slice written',
  experiment: 'ready',
  ...timed,
  peers: ['endpointslice-controller'],
};
export const ADD: Measurement = { name: 'add', work: 'Own share of ADD', ...ofPlugin, ...timed };
export const ADD_MULTUS: Measurement = {
  ...ADD,
  name: 'add-multus',
  work: 'ADD under Multus',
  quantity: 'multus-time',
};
export const ADD_AFFINITY: Measurement = {
  name: 'add-affinity',
  work: 'Own share of ADD with affinity',
  experiment: 'add-affinity',
  ...timed,
  peers: [WITHOUT_AFFINITY],
};
export const DELAYS = Object.entries({
  ports: '1,000 ports × 3 backends with affinity',
  backends: '5,000 backends with affinity',
  ranges: '100 ports × 300 source ranges',
  pairs: '100 ports × 1,000 endpoints',
  services: '400 Services with affinity',
} satisfies Record<keyof typeof SHAPES, string>).map(([shape, words]): Measurement => ({
  name: `delay-${shape}`,
  work: `Slowest change beside ${words}`,
  experiment: 'delay',
  quantity: shape,
  unit: 'ms',
  peers: [],
}));
export const ADD_NOTHING: Measurement = {
  name: 'add-nothing',
  work: 'ADD that asks for nothing',
  experiment: 'add-nothing',
  ...timed,
  peers: ['empty-node'],
};
export const IPAM: Measurement = {
  name: 'ipam',
  work: "All ADDs with Byway's IPAM, 16 at a time",
  experiment: 'ipam',
  ...timed,
  peers: [HOST_LOCAL],
};
export const IPAM_PROCESSOR: Measurement = {
  ...IPAM,
  name: 'ipam-processor',
  work: 'Processor time for each of those ADDs',
  quantity: 'processor',
};
export const IPAM_MACVLAN: Measurement = {
  ...IPAM,
  name: 'ipam-macvlan',
  work: 'The same ADDs of macvlan alone',
  experiment: 'ipam-macvlan',
};
export const ALLOCATE: Measurement = {
  name: 'allocate-many',
  work: 'Allocation with 10,000 addresses in use',
  experiment: 'allocate',
  quantity: 'many',
  unit: 'ms',
  peers: [FEW_IN_USE],
};
export const ALLOCATE_FULL: Measurement = {
  ...ALLOCATE,
  name: 'allocate-full',
  work: 'Allocation with 10,000 of 10,010 in use',
  quantity: 'full',
};
export const ALLOCATE_HUGE: Measurement = {
  ...ALLOCATE,
  name: 'allocate-64',
  work: 'Allocation in a /64',
  quantity: 'huge',
  peers: [SMALL_SUBNET],
};
export const POLICY_CHANGE: Measurement = {
  name: 'policy-change',
  work: "Peer's label written → enforced",
  experiment: 'policy',
  quantity: 'change',
  unit: 'ms',
  peers: [SLICE_CHANGE],
};
export const POLICY_ADD: Measurement = {
  ...POLICY_CHANGE,
  name: 'policy-add',
  work: 'Own share of ADD with policies',
  quantity: 'add',
  peers: [WITHOUT_POLICIES],
};
export const POLICY_CONNECT: Measurement = {
  ...POLICY_ADD,
  name: 'policy-connect',
  work: 'Connect through a ClusterIP with policies',
  quantity: 'connect',
  unit: 'µs',
};
export const POLICY_POD_CONNECT: Measurement = {
  ...POLICY_CONNECT,
  name: 'policy-pod-connect',
  work: 'Connect between two pods with policies',
  quantity: 'pod-connect',
};
export const POLICY_RESIDENT: Measurement = {
  name: 'policy-resident',
  work: "Agent's resident memory",
  experiment: 'policy',
  quantity: 'resident',
  unit: 'MiB',
  peers: [],
};
export const PEAK: Measurement = {
  name: 'peak',
  work: "Plugin's peak memory",
  ...ofPlugin,
  quantity: 'peak',
  unit: 'MiB',
};
export const PEAK_MULTUS: Measurement = {
  ...PEAK,
  name: 'peak-multus',
  work: "Plugin's peak memory under Multus",
  quantity: 'multus-peak',
};
export const CONNECT: Measurement = {
  name: 'connect',
  work: 'Connect through a ClusterIP',
  ...ofConnection,
  quantity: 'time',
};
export const CONNECT_BARE: Measurement = {
  name: 'connect-bare',
  work: 'Connect, against a pod without rules',
  ...ofConnection,
  quantity: 'bare-time',
};
export const BULK: Measurement = {
  name: 'bulk',
  work: 'Bulk TCP through a ClusterIP',
  experiment: 'bulk',
  quantity: 'rate',
  unit: 'Gbit/s',
  peers: [WITHOUT_RULES],
};
export const DEAD_BACKEND = Object.entries({
  avoided: 'Backend falls silent → last connection sent to it',
  'used-again': 'It answers again → it is used',
}).map(([quantity, work]): Measurement => ({
  name: `backend-${quantity}`,
  work,
  experiment: 'dead-backend',
  quantity,
  unit: 'ms',
  peers: [],
}));
export const RESIDENT: Measurement = {
  name: 'resident',
  work: "Agent's resident memory",
  ...ofAgent,
  quantity: 'resident',
};
export const CGROUP: Measurement = {
  name: 'cgroup',
  work: "Agent's and rules' cgroup memory",
  ...ofAgent,
  quantity: 'cgroup',
};
export const INGRESS: Measurement = {
  name: 'ingress',
  work: `Ingress written → it answers, beside ${INGRESSES} others`,
  experiment: 'ingress',
  ...timed,
  peers: [HAND_DEPLOYED],
};
export const FAILOVER: Measurement = {
  name: 'failover',
  work: 'Gateway failover after a link cut',
  experiment: 'failover',
  ...timed,
  peers: [],
};

function ofGateways(name: string, work: string, unit: Measurement['unit']): Measurement {
  return { name, work, experiment: 'gateways', quantity: name, unit, peers: [] };
}

const byAnnouncer = (name: string, work: string, unit: Measurement['unit']): Measurement[] =>
  ['VRRP', 'BGP'].map((each) => ofGateways(`${name}-${each.toLowerCase()}`, `${work}, ${each}`, unit));

export const KEPT_STOPPED = byAnnouncer(
  'kept-stopped',
  '1,000 connections while a gateway is replaced',
  'lost',
);
export const PAUSE_STOPPED = byAnnouncer('pause-stopped', 'Their longest pause', 'ms');
export const KEPT_FAILED = byAnnouncer('kept-failed', '1,000 connections while a gateway fails', 'lost');
export const WITHDRAWAL = ofGateways('withdrawal', 'Path cut → route withdrawn, BGP', 'ms');
export const THROUGHPUT = byAnnouncer('throughput', 'Bulk TCP through a gateway', 'Gbit/s').map((each) => ({
  ...each,
  peers: [PLAINLY_ROUTED],
}));
