import type { BgpSession } from '../../model/api/bgp';
import type { Portal } from '../../model/api/portals';
import type { AgentState } from '../cluster/daemons';
import type { RefusedPod } from '../cluster/isolation';
import type {
  BalancerReport,
  ClaimReport,
  GatewaySummary,
  ReadyState,
  PoolReport,
} from '../cluster/balancer-reports';
import { toned, type Span } from '../output/line';
import type { Column } from '../output/table';
import { age, listPorts, shortList } from '../output/words';
import type { IngressReport } from './ingresses';
import type { NetworkReport } from './networks';
import type { RangeReport } from './ranges';
import type { ServiceReport } from './services';

const TONES = {
  Ready: 'good',
  Current: 'good',
  Established: 'good',
  Connecting: 'caution',
  Degraded: 'caution',
  Pending: 'caution',
  Unknown: 'faint',
  Absent: 'faint',
} as const;

function stateOf({ state }: ReadyState): Span {
  return toned(Object.hasOwn(TONES, state) ? TONES[state as keyof typeof TONES] : 'bad', state);
}

const STATE = { title: 'STATUS', cell: stateOf };

export const NODES: Column<AgentState>[] = [
  { title: 'NODE', cell: ({ node }) => node },
  { title: 'AGENT', cell: stateOf },
  {
    title: 'SEEN',
    cell: ({ secondsSinceSeen: seconds }) => (seconds === undefined ? undefined : age(seconds)),
  },
  { title: 'VERSION', cell: ({ version }) => version },
  { title: 'PODS', cell: ({ pods }) => pods },
  { title: 'BACKEND', cell: ({ backend }) => backend },
  { title: 'PLACEMENT', cell: ({ placement }) => placement },
];

export const NETWORKS: Column<NetworkReport>[] = [
  { title: 'NETWORK', cell: ({ name }) => name },
  { title: 'SERVICES', cell: ({ services }) => services },
  { title: 'PODS', cell: ({ pods }) => pods },
  STATE,
  { title: 'ATTACHMENTS', wide: true, cell: ({ attachments }) => attachments.join() },
];

export const RANGES: Column<RangeReport>[] = [
  { title: 'RANGE', cell: ({ range }) => range },
  { title: 'NETWORK-NAME', cell: ({ networkName }) => networkName },
  { title: 'ATTACHMENTS', cell: ({ attachments }, wide) => shortList(attachments, wide, 2) },
  { title: 'SIZE', wide: true, cell: ({ size }) => size },
  { title: 'USED', cell: ({ used }) => used },
  { title: 'RESERVED', cell: ({ reserved }) => reserved },
  { title: 'FREE', cell: ({ free }) => free },
  STATE,
];

export const SERVICES: Column<ServiceReport>[] = [
  { title: 'SERVICE', cell: ({ name }) => name },
  { title: 'TYPE', cell: ({ type }) => type },
  { title: 'NETWORK', cell: ({ network }) => network },
  { title: 'CLUSTER-IP', cell: ({ clusterIPs }) => clusterIPs.join() },
  { title: 'PORTS', cell: ({ ports }, wide) => shortList(ports, wide) },
  { title: 'READY', cell: ({ readyBackends, backends }) => `${readyBackends}/${backends}` },
  {
    title: 'STATUS',
    cell: (row) => (row.works && row.state !== 'Ready' ? toned('caution', row.state) : stateOf(row)),
  },
];

export const PORTALS: Column<Portal & { readonly name: string }>[] = [
  { title: 'WAY INTO', cell: ({ name }) => name },
  { title: 'TYPE', cell: ({ type }) => type },
  { title: 'ADDRESSES', cell: ({ addresses }) => addresses.join() },
  { title: 'PORTS', cell: (portal, wide) => listPorts(portal, wide).join() },
  { title: 'NETWORK', cell: ({ network }) => network },
  { title: 'DNS', wide: true, cell: ({ dnsNames }) => dnsNames.join() },
];

export const INGRESSES: Column<IngressReport>[] = [
  { title: 'INGRESS', cell: ({ name }) => name },
  { title: 'HOSTS', cell: ({ hosts }, wide) => shortList(hosts, wide, 2) },
  { title: 'ADDRESSES', cell: ({ addresses }) => addresses.join() },
  { title: 'CLAIM', cell: ({ claim }) => claim },
  { title: 'BALANCER', wide: true, cell: ({ balancer }) => balancer },
  { title: 'PROXIES', cell: ({ readyProxies, proxies }) => `${readyProxies}/${proxies}` },
  { title: 'SERVICES', cell: ({ services }, wide) => shortList(services, wide, 2) },
  STATE,
];

export const CLAIMS: Column<ClaimReport>[] = [
  { title: 'CLAIM', cell: ({ name }) => name },
  { title: 'CLASS', cell: ({ className }) => className },
  { title: 'PHASE', cell: ({ phase }) => phase },
  { title: 'ADDRESSES', cell: ({ addresses }) => addresses.join() },
  { title: 'BANDWIDTH', cell: ({ bandwidth }) => bandwidth },
  { title: 'BALANCER', cell: ({ balancer }) => balancer },
  STATE,
];

export const BALANCERS: Column<BalancerReport>[] = [
  { title: 'BALANCER', cell: ({ name }) => name },
  { title: 'CLASS', cell: ({ className }) => className },
  { title: 'BANDWIDTH', cell: ({ bandwidth }) => bandwidth },
  { title: 'ALLOCATED', cell: ({ allocated }) => allocated },
  { title: 'GATEWAYS', cell: ({ gateways }) => gateways.length },
  {
    title: 'ACTIVE-ON',
    cell: ({ gateways }, wide) =>
      shortList(
        gateways.flatMap(({ active, node }) => (active && node) || []),
        wide,
      ),
  },
  STATE,
  { title: 'NETWORK', wide: true, cell: ({ network }) => network },
  { title: 'SHARED-ADDRESSES', wide: true, cell: ({ sharedAddresses }) => sharedAddresses.join() },
];

export const SESSIONS: Column<BgpSession & GatewaySummary>[] = [
  { title: 'GATEWAY', cell: ({ pod }) => pod },
  { title: 'NODE', cell: ({ node }) => node },
  { title: 'BGP-PEER', cell: ({ peerAddress }) => peerAddress },
  { title: 'FAMILIES', cell: ({ families }) => families.join() },
  { title: 'BFD', cell: ({ bfd }) => (bfd ? 'Up' : undefined) },
  STATE,
];

export const POOLS: Column<PoolReport>[] = [
  { title: 'POOL', cell: ({ name }) => name },
  { title: 'NETWORK', cell: ({ network }) => network },
  { title: 'CIDRS', cell: ({ cidrs }) => cidrs.join() },
  { title: 'ALLOCATION', cell: ({ allocation }) => allocation },
  { title: 'USED', cell: ({ used }) => used },
  { title: 'FREE', cell: ({ free }) => free },
  STATE,
];

export const REFUSED_PODS: Column<RefusedPod>[] = [
  { title: 'REFUSED-AT-NEXT-START', cell: ({ namespace, name }) => `${namespace}/${name}` },
  { title: 'NODE', cell: ({ node }) => node },
  { title: 'ATTACHMENT', cell: ({ attachment }) => attachment },
];
