/** What one network's policies, or its restricted Services, let through in one direction. Pure. */
import { hostPrefix } from '../../model/net/address';
import { type AddressRange, merged, rangeOf, without } from '../../model/net/address-range';
import type { NamedPort } from '../../model/net/protocol';
import { DMZ_PODS, podsOfNamespace } from '../../model/policy/peer-selector';
import {
  type Direction,
  isPortName,
  namedPortSelectors,
  type PolicyRule,
  type PortRange,
  portsOn,
} from '../../model/policy/policy';
import type { RestrictedPort } from '../../model/policy/target-ports';
import { append } from '../../model/groups';
import type { PortNumber } from '../services/service';
import type { PeerQuery } from './peers';
import type { NodeTarget } from './view';

export const FILTER_KINDS = ['ingress', 'egress', 'visibility'] as const;
export type FilterKind = (typeof FILTER_KINDS)[number];

/** With more ports than this, a list gets rules of its own instead of an element for each peer and port. */
const MAX_LISTED_PORTS = 4;

export interface PeerSource extends PeerQuery {
  /** Only the peers at these addresses. */
  readonly within?: readonly AddressRange[];
}

/** Some peers, to or from some ports. */
export interface Allowance {
  /** Absent: any protocol and port. */
  readonly ports?: readonly PortRange[];
  /** Any address. The lists are then empty. */
  readonly anyone?: true;
  readonly peers: readonly PeerSource[];
  readonly ranges: readonly AddressRange[];
  readonly macs: readonly string[];
}

/** A new connection passes if any of its lists allows it. Only `allowances` cost a rule each. */
export interface Filter {
  readonly kind: FilterKind;
  /** The only ports that it judges. Absent: all traffic. */
  readonly scope?: readonly PortNumber[];
  /** To anyone. */
  readonly openPorts: readonly PortNumber[];
  readonly peerPorts: readonly (PortNumber & { readonly peers: readonly PeerSource[] })[];
  /** Each with a `port`, whose number differs from peer to peer. */
  readonly namedPorts: readonly PeerSource[];
  readonly allowances: readonly Allowance[];
}

const NOBODY = { peers: [], ranges: [], macs: [] };

export function directionOf({ kind }: Filter): Direction {
  return kind === 'egress' ? kind : 'ingress';
}

export function isSinglePort({ first, last }: PortRange): boolean {
  return first === last;
}

export function closedFilter({ kind, scope }: Pick<Filter, 'kind' | 'scope'>): Filter {
  return { kind, scope, openPorts: [], peerPorts: [], namedPorts: [], allowances: [] };
}

/** `ownPorts` are the pod's, on which an ingress rule's names are looked up. */
export function policyFilter(
  kind: Direction,
  network: string,
  rules: readonly PolicyRule[],
  ownPorts: readonly NamedPort[],
): Filter {
  const allowances = rules.map((rule): Allowance => ({
    ...NOBODY,
    ports: rule.ports && portsOn(rule.ports, kind === 'ingress' ? ownPorts : []),
    anyone: rule.peers ? undefined : true,
    peers: rule.peers?.selectors.map(({ id }) => ({ network, selector: id })) ?? [],
    ranges: rangesOf(rule),
  }));
  const namedPorts = kind === 'egress' ? rules.flatMap((rule) => namedPortsOf(rule, network)) : [];
  return { ...filterOf(kind, allowances), namedPorts: distinct(namedPorts) };
}

export function visibilityFilter(
  namespace: string,
  network: string,
  restricted: readonly RestrictedPort<NodeTarget>[],
): Filter {
  const portsOf = new Map<NodeTarget, PortRange[]>();
  for (const { protocol, port, targets } of restricted)
    for (const target of targets) append(portsOf, target, { protocol, first: port, last: port });
  const allowances = [...portsOf].map(([{ visibility, gateways = [] }, ports]) => ({
    ports,
    peers: visibility === 'dmz' ? [{ network, selector: DMZ_PODS.id }] : [],
    ranges: gateways.flatMap(({ addresses }) => addresses.map((address) => rangeOf(hostPrefix(address)))),
    macs: gateways.flatMap(({ mac }) => mac ?? []),
  }));
  const own = { ...NOBODY, peers: [{ network, selector: podsOfNamespace(namespace).id }] };
  const scope = restricted.map(({ protocol, port }) => ({ protocol, port }));
  return { ...filterOf('visibility', [own, ...allowances]), scope };
}

function rangesOf({ peers }: PolicyRule): AddressRange[] {
  return peers?.blocks.flatMap(({ cidr, except }) => without(rangeOf(cidr), except.map(rangeOf))) ?? [];
}

function namedPortsOf(rule: PolicyRule, network: string): PeerSource[] {
  const names = rule.ports?.filter(isPortName) ?? [];
  const ranges = names.length > 0 ? merged(rangesOf(rule)) : [];
  const selected = rule.peers?.selectors.length ?? Infinity;
  return names.flatMap((port) =>
    namedPortSelectors(rule).map(({ id }, index) => ({
      network,
      selector: id,
      port,
      within: index < selected ? undefined : ranges,
    })),
  );
}

function filterOf(kind: FilterKind, all: readonly Allowance[]): Filter {
  const openPorts = new Map<string, PortNumber>();
  const peerPorts = new Map<string, PortNumber & { peers: PeerSource[] }>();
  const allowances = byPorts(all).flatMap((allowance): Allowance | [] => {
    const { ports, anyone, peers, ranges, macs } = allowance;
    const numbers = (ports ?? [])
      .filter(isSinglePort)
      .map(({ protocol, first: port }) => ({ protocol, port }));
    if (anyone) {
      for (const each of numbers) openPorts.set(`${each.protocol} ${each.port}`, each);
      const rest = ports?.filter((each) => !isSinglePort(each));
      return rest?.length === 0 ? [] : { ...NOBODY, ports: rest, anyone };
    }
    const isListed = numbers.length === ports?.length && numbers.length <= MAX_LISTED_PORTS;
    for (const each of isListed && peers.length > 0 ? numbers : []) {
      const key = `${each.protocol} ${each.port}`;
      if (!peerPorts.get(key)?.peers.push(...peers)) peerPorts.set(key, { ...each, peers: [...peers] });
    }
    const rest = { ports, peers: isListed ? [] : peers, ranges, macs };
    return rest.peers.length + ranges.length + macs.length > 0 ? rest : [];
  });
  return {
    ...closedFilter({ kind }),
    openPorts: [...openPorts.values()],
    peerPorts: [...peerPorts.values()].map((each) => ({ ...each, peers: distinct(each.peers) })),
    allowances,
  };
}

/** Joins those that have the same ports. Leaves out one whose named ports the pod lacks. */
function byPorts(allowances: readonly Allowance[]): Allowance[] {
  const groups = new Map<string, Allowance[]>();
  for (const allowance of allowances) {
    const names = new Map(
      allowance.ports?.map((port) => [`${port.protocol} ${port.first}-${port.last}`, port]),
    );
    const ports = allowance.ports && [...names.values()];
    if (ports?.length !== 0) append(groups, [...names.keys()].sort().join(), { ...allowance, ports });
  }
  return [...groups.values()].map((group) => ({
    ports: group[0]?.ports,
    anyone: group.find(({ anyone }) => anyone)?.anyone,
    peers: distinct(group.flatMap(({ peers }) => peers)),
    ranges: merged(group.flatMap(({ ranges }) => ranges)),
    macs: [...new Set(group.flatMap(({ macs }) => macs))],
  }));
}

function distinct(sources: readonly PeerSource[]): PeerSource[] {
  const keyOf = ({ selector, port, within }: PeerSource, index: number): string | number =>
    within ? index : `${selector} ${port?.protocol ?? ''} ${port?.name ?? ''}`;
  return [...new Map(sources.map((source, index) => [keyOf(source, index), source])).values()];
}

export function sourcesOf({ peerPorts, namedPorts, allowances }: Filter): PeerSource[] {
  return [...[...peerPorts, ...allowances].flatMap(({ peers }) => peers), ...namedPorts];
}
