/** The route to each Service's address. A pod may have thousands, and is audited again and again. */
import type { Writer } from '../../linux/netlink/writer';
import { MAIN_TABLE, type Route, writeAddRoute } from '../../linux/rtnetlink/routes';
import { type Address, hostPrefix } from '../../model/net/address';
import { longestMatch, type NextHop, type Uplink } from '../links/uplink';
import { OUTSIDE_ROUTE_METRIC, ROUTE_METRIC, ROUTE_PROTOCOL } from '../marks';
import type { NetworkPlan } from '../section';
import type { ServiceAddress } from '../services/service';
import { positionsIn } from '../services/vip-index';

/** Makes a socket pick the secondary link and address. No backend gets one: tenants choose those. */
export function vipRoute(
  { uplink }: NetworkPlan,
  { address, outside }: Pick<ServiceAddress, 'address' | 'outside'>,
): Route {
  const hop = outside && hopTo(uplink, address);
  return {
    table: uplink.vrf?.table ?? MAIN_TABLE,
    protocol: ROUTE_PROTOCOL,
    destination: hostPrefix(address),
    linkIndex: hop?.linkIndex ?? uplink.links[0]?.index ?? 0,
    metric: outside ? OUTSIDE_ROUTE_METRIC : ROUTE_METRIC,
    source: hop && hop.linkIndex !== uplink.links[0]?.index ? undefined : uplink.sources[0],
    gateway: hop?.gateway,
    // The route to the gateway may be in another table, as after `sbr`.
    onlink: hop?.gateway !== undefined,
  };
}

/** Packets for a balancer follow the pod's own routes by the network. Without one, it is taken to be on the link. */
function hopTo({ nextHops }: Uplink, address: Address): NextHop | undefined {
  return longestMatch(
    nextHops.filter(({ isLastResort }) => !isLastResort),
    address,
  );
}

export function writeVipRoutes(writer: Writer, plan: NetworkPlan, vips: readonly ServiceAddress[]): void {
  const [first, ...others] = vips.filter(({ outside }) => !outside);
  const addresses = others.map(({ address }) => address);
  if (first) writeAddRoute(writer, vipRoute(plan, first), addresses);
  for (const vip of vips) if (vip.outside) writeAddRoute(writer, vipRoute(plan, vip));
}

/** The plan's VIPs that lack their route, and the routes that are no such route. */
export function matchVipRoutes(
  plan: NetworkPlan,
  present: Route[],
): { missing: readonly ServiceAddress[]; rest: Route[] } {
  const { vips } = plan;
  if (vips[0] === undefined || present.length === 0) return { missing: vips, rest: present };
  const model = vipRoute(plan, { address: vips[0].address });
  const wanted = positionsIn(vips);
  const found = new Uint8Array(vips.length);
  const rest = present.filter((route) => {
    const position = wanted.get(route.destination.address) ?? -1;
    const vip = vips[position];
    if (vip === undefined || !isLike(vip.outside ? vipRoute(plan, vip) : model, route)) return true;
    found[position] = 1;
    return false;
  });
  return { missing: vips.filter((_, index) => found[index] === 0), rest };
}

function isLike(model: Route, route: Route): boolean {
  return (
    route.table === model.table &&
    route.destination.length === model.destination.length &&
    route.linkIndex === model.linkIndex &&
    route.metric === model.metric &&
    route.source === model.source &&
    route.gateway === model.gateway
  );
}
