/** The `gateway` section: what a load balancer's gateway pod holds. Pure. */
import type { KernelAddress } from '../../linux/rtnetlink/links';
import { GATEWAY_INTERFACE } from '../../model/api/balancer';
import {
  FAMILIES,
  type Family,
  familyOf,
  hostPrefix,
  parseAddresses,
  type Prefix,
} from '../../model/net/address';
import type { SandboxRecord } from '../../model/sandbox-record';
import type { Topology } from '../links/topology';
import { type Interface, type NextHop, uplinkOf } from '../links/uplink';
import { isOurTable } from '../marks';
import { Memo } from '../memo';
import type { NetworkPlan } from '../section';
import { type Endpoints, splitEndpoints } from '../services/service';
import type { GatewayAddress, GatewayConfig, GatewayPort, GatewayShare } from './config';
import type { GatewayRole, Listener, SourceRestriction } from './role';
import { sourceAddressesOf } from './source-addresses';
import { classesOf } from './traffic-classes';

const NO_SHARES: readonly GatewayShare[] = [];
const sortedVips = new Memo<readonly GatewayShare[], readonly GatewayAddress[]>();

/** A plan for each family in which the gateway's link has an address. Without a config it forwards nothing. */
export function planGateway(
  records: readonly SandboxRecord[],
  topology: Topology,
  config: GatewayConfig | undefined,
): NetworkPlan[] {
  const { shares = NO_SHARES, routers = [], sourcePorts } = config ?? {};
  const fromIpam = records
    .flatMap(({ links = [] }) => links.filter(({ ifname }) => ifname === GATEWAY_INTERFACE))
    .flatMap(({ gateways }) => parseAddresses(gateways));
  const link = { name: GATEWAY_INTERFACE, gateways: [...routers, ...fromIpam] };
  return FAMILIES.flatMap((family) => {
    const { links, sources, nextHops } = uplinkOf(lasting(topology, link), [link], family);
    if (links.length === 0) return [];
    const silent = nextHops.find((hop) => isSilent(hop, topology));
    const hops = nextHops.map((hop): NextHop =>
      hop === silent ? { destination: hop.destination, linkIndex: hop.linkIndex, isLastResort: true } : hop,
    );
    const uplink = { links, sources, nextHops: hops };
    const vips = sortedVips.get(shares, family, () =>
      shares
        .flatMap((share) => share.vips.filter(({ address }) => familyOf(address) === family))
        .map(hashingClients)
        .sort((a, b) => (a.address < b.address ? -1 : Number(a.address > b.address))),
    );
    const role: GatewayRole = {
      kind: 'gateway',
      restricted: restrictionsOf(vips),
      ...sourceAddressesOf(vips, uplink, sourcePorts),
      shaped: shapedIn(shares, family),
      silentRouter: silent?.gateway,
    };
    return { family, slot: 0, uplink, vips, role };
  });
}

/**
 * IPAM may name a router that doesn't exist: host-local does so for every subnet. Replies to clients in another
 * subnet of the link would then be lost. So until the default router has answered, all subnets are taken to be on the
 * link. One that is in use stays so, also through an outage of its own.
 */
function isSilent({ destination, gateway }: NextHop, { routes, answeringRouters = [] }: Topology): boolean {
  if (destination.length > 0 || gateway === undefined || answeringRouters.includes(gateway)) return false;
  return !routes.some(
    (route) => isOurTable(route.table) && route.destination.length === 0 && route.gateway === gateway,
  );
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

/** A client's first connections may pass several gateways at once, so all must pick alike. */
function hashingClients(vip: GatewayAddress): GatewayAddress {
  if (!vip.ports.some(({ affinitySeconds }) => affinitySeconds)) return vip;
  const ports = vip.ports.map((port): GatewayPort => {
    if (!port.affinitySeconds) return port;
    const backends = splitEndpoints(port.backends, familyOf(vip.address)).sort().join('') as Endpoints;
    return { ...port, backends, hashesClient: true };
  });
  return { ...vip, ports };
}

function restrictionsOf(vips: readonly GatewayAddress[]): SourceRestriction[] {
  const byText = new Map<string, SourceRestriction & { listeners: Listener[] }>();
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
  return classesOf(shares).flatMap(({ share, ...classes }) =>
    share.vips
      .filter(({ address }) => familyOf(address) === family)
      .map(({ address }) => ({ address, ...classes })),
  );
}
