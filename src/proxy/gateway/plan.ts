import { isDeepStrictEqual } from 'node:util';
import {
  type Address,
  FAMILIES,
  type Family,
  familyOf,
  hostPrefix,
  type Prefix,
  prefixContains,
} from '../../model/net/address';
import type { KernelAddress } from '../../linux/rtnetlink/links';
import { uplinkOf, type Interface, type Topology } from '../links/uplink';
import type { Uplink, NextHop, NetworkPlan, Plan } from '../services/plan';
import { addressesOf, lastPortOf, onPort } from '../services/service';
import type { GatewayRole, Listener, Restriction } from './role';
import { classesOf } from '../routes/shaping';
import type { GatewayAddress, GatewayShare } from './config';

/**
 * Decides what a gateway's namespace should hold. Pure. Whatever is as in `previous` keeps its identity,
 * so that a change of backends is applied as a difference. Where the link's default router isn't usable, all
 * other subnets are taken to be on the link.
 */
export function planGateway(
  shares: readonly GatewayShare[],
  topology: Topology,
  link: Interface,
  previous?: Plan,
  isUsable: (linkIndex: number, router: Address) => boolean = () => true,
): Plan {
  const paths = FAMILIES.flatMap((family): NetworkPlan[] => {
    const { links, sources, nextHops } = uplinkOf(lasting(topology, link), [link], family);
    if (links.length === 0) return [];
    const hops = nextHops.map((hop): NextHop => {
      const { destination, linkIndex, gateway } = hop;
      const isSilent = destination.length === 0 && gateway !== undefined && !isUsable(linkIndex, gateway);
      return isSilent ? { destination, linkIndex, isLastResort: true } : hop;
    });
    const uplink = { links, sources, nextHops: hops };
    const vips = shares
      .flatMap((share) => share.vips.filter(({ address }) => familyOf(address) === family))
      .sort((a, b) => (a.address < b.address ? -1 : Number(a.address > b.address)));
    const role = { ...roleOf(vips, uplink), shaped: shapedIn(shares, family) };
    return [{ family, slot: 0, uplink, vips, role }];
  });
  return keepingLayout(paths, previous);
}

/** Takes each path's uplink and role from `previous` where they are equal. */
export function keepingLayout(paths: readonly NetworkPlan[], previous: Plan | undefined): Plan {
  return {
    paths: paths.map((path) => {
      const old = previous?.paths.find(({ family, slot }) => family === path.family && slot === path.slot);
      const isSame = old && isDeepStrictEqual([old.uplink, old.role], [path.uplink, path.role]);
      return isSame ? { ...path, uplink: old.uplink, role: old.role } : path;
    }),
  };
}

/** A gateway's own addresses have a subnet. */
export function isShared({ address, prefixLength }: KernelAddress): boolean {
  return prefixLength === hostPrefix(address).length;
}

/** Without the shared addresses, which come and go, and the default routes that the link's routers override. */
function lasting({ links, addresses, routes }: Topology, { gateways }: Interface): Topology {
  const routed = gateways.map(familyOf);
  return {
    links,
    addresses: addresses.filter((address) => !isShared(address)),
    routes: routes.filter(
      ({ destination }) => destination.length > 0 || !routed.includes(familyOf(destination.address)),
    ),
  };
}

export function isOnLink({ nextHops }: Uplink, address: Address): boolean {
  return nextHops.some(
    ({ destination, gateway }) =>
      gateway === undefined && destination.length > 0 && prefixContains(destination, address),
  );
}

function roleOf(vips: readonly GatewayAddress[], uplink: Uplink): Omit<GatewayRole, 'shaped'> {
  const transparent = vips.flatMap(({ address, ports }) =>
    ports.flatMap(({ protocol, port, keepsClient }) => (keepsClient ? { address, protocol, port } : [])),
  );
  // Behind a router a backend sees the router's hardware address, and can't tell the gateway's packets.
  const returning = [...new Set(vips.flatMap(backendsKeepingClient))].filter((address) =>
    isOnLink(uplink, address),
  );
  return { kind: 'gateway', restricted: restrictionsOf(vips), transparent, returning: returning.sort() };
}

function backendsKeepingClient(vip: GatewayAddress): Address[] {
  const lists: Address[][] = [];
  for (const { backends, keepsClient } of vip.ports) {
    // A Service's ports nearly always lead to the same addresses.
    if (keepsClient && backends !== onPort(lists.at(-1) ?? [], lastPortOf(backends)))
      lists.push(addressesOf(backends, familyOf(vip.address)));
  }
  return lists.flat();
}

function restrictionsOf(vips: readonly GatewayAddress[]): Restriction[] {
  const byText = new Map<string, Restriction & { listeners: Listener[] }>();
  // A Service's ports have the very same list.
  const byList = new Map<readonly Prefix[], Listener[]>();
  for (const { address, ports } of vips) {
    for (const { protocol, port, sourceRanges } of ports) {
      if (sourceRanges === undefined) continue;
      if (!byList.has(sourceRanges)) {
        const sources = sourceRanges.filter((range) => familyOf(range.address) === familyOf(address));
        const text = JSON.stringify(sources);
        const restriction = byText.get(text) ?? { listeners: [], sources };
        byText.set(text, restriction);
        byList.set(sourceRanges, restriction.listeners);
      }
      byList.get(sourceRanges)?.push({ address, protocol, port });
    }
  }
  return [...byText.values()];
}

function shapedIn(shares: readonly GatewayShare[], family: Family): GatewayRole['shaped'] {
  return classesOf(shares).flatMap(({ share, toBackend, toClient }) =>
    share.vips
      .filter(({ address }) => familyOf(address) === family)
      .map(({ address }) => ({ address, toBackend, toClient })),
  );
}
