/** The route to each Service's address. A pod may have thousands, and is audited again and again. */
import type { Writer } from '../../linux/netlink/writer';
import { MAIN_TABLE, type Route, writeAddRoute } from '../../linux/rtnetlink/routes';
import { type Address, hostPrefix, prefixContains } from '../../model/net/address';
import { positionsIn } from '../services/vip-index';
import { OUTSIDE_ROUTE_METRIC, ROUTE_METRIC, ROUTE_PROTOCOL } from '../marks';
import type { Egress, NextHop, Path } from '../services/plan';
import type { Front } from '../services/service';

/** Makes a socket pick the secondary link and address. No backend gets one: tenants choose those. */
export function frontRoute(
  { egress }: Path,
  { address, outside }: Pick<Front, 'address' | 'outside'>,
): Route {
  const hop = outside && hopTo(egress, address);
  return {
    table: MAIN_TABLE,
    protocol: ROUTE_PROTOCOL,
    destination: hostPrefix(address),
    linkIndex: hop?.linkIndex ?? egress.links[0]?.index ?? 0,
    metric: outside ? OUTSIDE_ROUTE_METRIC : ROUTE_METRIC,
    source: hop && hop.linkIndex !== egress.links[0]?.index ? undefined : egress.sources[0],
    gateway: hop?.gateway,
    // The route to the gateway may be in another table, as after `sbr`.
    onlink: hop?.gateway !== undefined,
  };
}

/** Packets for a balancer follow the pod's own routes by the network. Without one, it is taken to be on the link. */
function hopTo({ nextHops }: Egress, address: Address): NextHop | undefined {
  return nextHops
    .filter(({ destination, isLastResort }) => !isLastResort && prefixContains(destination, address))
    .sort((a, b) => b.destination.length - a.destination.length)[0];
}

export function writeFrontRoutes(writer: Writer, path: Path, fronts: readonly Front[]): void {
  const [first, ...others] = fronts.filter(({ outside }) => !outside);
  const addresses = others.map(({ address }) => address);
  if (first) writeAddRoute(writer, frontRoute(path, first), addresses);
  for (const front of fronts) if (front.outside) writeAddRoute(writer, frontRoute(path, front));
}

/** The path's fronts that lack their route, and the routes that are no such route. */
export function matchFrontRoutes(path: Path, present: Route[]): { missing: readonly Front[]; rest: Route[] } {
  const { fronts } = path;
  if (fronts[0] === undefined || present.length === 0) return { missing: fronts, rest: present };
  const model = frontRoute(path, { address: fronts[0].address });
  const wanted = positionsIn(fronts);
  const found = new Uint8Array(fronts.length);
  const rest = present.filter((route) => {
    const position = wanted.get(route.destination.address) ?? -1;
    const front = fronts[position];
    if (front === undefined || !isLike(front.outside ? frontRoute(path, front) : model, route)) return true;
    found[position] = 1;
    return false;
  });
  return { missing: fronts.filter((_, index) => found[index] === 0), rest };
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
