import type { KernelAddress } from '../../linux/rtnetlink/links';
import { MAIN_TABLE, type Route } from '../../linux/rtnetlink/routes';
import {
  type Address,
  ADDRESS_BYTES,
  type Family,
  familyOf,
  type Prefix,
  prefixContains,
} from '../../model/net/address';
import { ROUTE_PROTOCOL } from '../marks';
import type { Topology } from './topology';

export interface Link {
  readonly name: string;
  readonly index: number;
}

/** A way to some backends, through one of the network's links. */
export interface NextHop {
  readonly destination: Prefix;
  readonly linkIndex: number;
  readonly gateway?: Address;
  /** The gateway is taken to be on the link although no route says so. */
  readonly onlink?: boolean;
  /** A default route that the pod itself doesn't have. */
  readonly isLastResort?: true;
}

/** How packets of one family leave a pod by one network. All its lists are empty if they can't. */
export interface Uplink {
  /** The links that are up and have an address. The first gets the VIPs' routes. */
  readonly links: readonly Link[];
  /** The pod's addresses on them. The first is the one that a socket is given. */
  readonly sources: readonly Address[];
  readonly nextHops: readonly NextHop[];
  /**
   * The VRF that the links are in, whose sockets alone reach the network. Their packets pass the output hooks twice:
   * first untracked, for this device, and then for the link.
   */
  readonly vrf?: Link & { readonly table: number };
  /** Those sockets have no default route of this family, by any link. */
  readonly lacksDefault?: true;
}

/** A pod's interface on a network, and the routers that IPAM named for it. */
export interface Interface {
  readonly name: string;
  readonly gateways: readonly Address[];
}

/** How a pod with these interfaces on one network can send to it. Pure. */
export function uplinkOf(topology: Topology, interfaces: readonly Interface[], family: Family): Uplink {
  const addressed = interfaces.flatMap(({ name, gateways }) => {
    const link = topology.links.find((candidate) => candidate.name === name && candidate.up);
    const addresses = topology.addresses.filter(
      (item) =>
        item.linkIndex === link?.index && item.state === 'usable' && familyOf(item.address) === family,
    );
    // The kernel lists IPv6 addresses newest first. The one that IPAM gave is the oldest.
    if (family === 'IPv6') addresses.reverse();
    addresses.sort((a, b) => sourceRank(a) - sourceRank(b));
    return link && addresses.length > 0 ? [{ ...link, gateways, addresses }] : [];
  });
  // A socket can't use the links of two VRFs.
  const vrf = addressed[0]?.vrf;
  const usable = addressed.filter((link) => link.vrf?.index === vrf?.index);
  const hasDefault = topology.routes.some((route) => isDefault(route, family, vrf?.table));
  return {
    links: usable.map(({ name, index }) => ({ name, index })),
    sources: [...new Set(usable.flatMap(({ addresses }) => addresses.map(({ address }) => address)))],
    nextHops: nextHopsOf(topology.routes, usable, family),
    vrf: vrf && { ...vrf, name: topology.links.find(({ index }) => index === vrf.index)?.name ?? '' },
    lacksDefault: usable.length > 0 && !hasDefault ? true : undefined,
  };
}

/** Lowest first. A temporary address is replaced daily, and a deprecated one is about to go. */
function sourceRank({ primary, secondary, deprecated }: KernelAddress): number {
  return (deprecated ? 4 : 0) + (secondary ? 2 : 0) + (primary ? 0 : 1);
}

/** The same, without the links that have lost their carrier, unless all have: a new link's may be yet to come. */
export function liveUplinkOf(topology: Topology, interfaces: readonly Interface[], family: Family): Uplink {
  const live = interfaces.filter(({ name }) =>
    topology.links.some((link) => link.name === name && link.hasCarrier !== false),
  );
  const uplink = uplinkOf(topology, live, family);
  return uplink.links.length > 0 || live.length === interfaces.length
    ? uplink
    : uplinkOf(topology, interfaces, family);
}

/** Those that the network's packets may be seen on, besides `lo`. */
export function allowedLinks({ links, vrf }: Uplink): readonly Link[] {
  return vrf ? [...links, vrf] : links;
}

function isDefault({ table, destination }: Route, family: Family, inTable = MAIN_TABLE): boolean {
  return destination.length === 0 && table === inTable && familyOf(destination.address) === family;
}

/** Whether an interface's only addresses of some family are still under duplicate address detection. */
export function isSettling(topology: Topology, interfaces: readonly Interface[]): boolean {
  return interfaces.some(({ name }) => {
    const link = topology.links.find((candidate) => candidate.name === name && candidate.up);
    const own = topology.addresses.filter(
      (item) => item.linkIndex === link?.index && familyOf(item.address) === 'IPv6',
    );
    return own.some(({ state }) => state === 'tentative') && !own.some(({ state }) => state === 'usable');
  });
}

/** The pod's own routes by these links, from whichever table they are in now, and a default of last resort. */
function nextHopsOf(
  routes: readonly Route[],
  links: readonly { index: number; gateways: readonly Address[] }[],
  family: Family,
): NextHop[] {
  const hops = new Map<string, NextHop>();
  for (const { index } of links) {
    const own = routes
      .filter((route) => route.linkIndex === index && route.protocol !== ROUTE_PROTOCOL && !route.isLocal)
      .filter(
        ({ destination }) => familyOf(destination.address) === family && !isLinkLocal(destination.address),
      )
      .sort((a, b) => Number(b.table === MAIN_TABLE) - Number(a.table === MAIN_TABLE) || a.metric - b.metric);
    for (const { destination, linkIndex, gateway, onlink } of own) {
      const key = `${destination.address}/${destination.length}`;
      if (!hops.has(key)) hops.set(key, { destination, linkIndex, gateway, onlink });
    }
  }
  const found = [...hops.keys()].sort().flatMap((key) => hops.get(key) ?? []);
  const hasDefault = found.some(({ destination }) => destination.length === 0);
  const all = hasDefault ? found : [...found, ...lastResort(found, links, family)];
  // The kernel accepts a gateway only once there is a route to it.
  return all.sort((a, b) => Number(a.gateway !== undefined) - Number(b.gateway !== undefined));
}

/** By IPAM's router if it is on the link. Otherwise every backend is taken to be on the link itself. */
function lastResort(
  hops: readonly NextHop[],
  links: readonly { index: number; gateways: readonly Address[] }[],
  family: Family,
): NextHop[] {
  const destination = { address: '00'.repeat(ADDRESS_BYTES[family]) as Address, length: 0 };
  for (const { index, gateways } of links) {
    const direct = hops.filter((hop) => hop.linkIndex === index && hop.gateway === undefined);
    const gateway = gateways.find(
      (address) =>
        familyOf(address) === family &&
        (isLinkLocal(address) || direct.some((hop) => prefixContains(hop.destination, address))),
    );
    if (gateway !== undefined) return [{ destination, linkIndex: index, gateway, isLastResort: true }];
  }
  return links.slice(0, 1).map(({ index }) => ({ destination, linkIndex: index, isLastResort: true }));
}

function isLinkLocal(address: Address): boolean {
  return familyOf(address) === 'IPv6' && address.startsWith('fe80');
}

/** The one that the kernel would take to the address. */
export function longestMatch(hops: readonly NextHop[], address: Address): NextHop | undefined {
  return hops
    .filter(({ destination }) => prefixContains(destination, address))
    .sort((a, b) => b.destination.length - a.destination.length)[0];
}

export function isOnLink({ nextHops }: Uplink, address: Address): boolean {
  return nextHops.some(
    ({ destination, gateway }) =>
      gateway === undefined && destination.length > 0 && prefixContains(destination, address),
  );
}
