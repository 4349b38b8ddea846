/** The route to each Service's address. A pod may have thousands, and is audited again and again. */
import type { Writer } from '../linux/netlink/writer';
import { MAIN_TABLE, type Route, writeAddRoute } from '../linux/rtnetlink/routes';
import { type Address, hostPrefix } from '../model/address';
import { positionsIn } from './front-index';
import { ROUTE_METRIC, ROUTE_PROTOCOL } from './identifiers';
import type { Path } from './plan';

/** Makes a socket pick the secondary link and address. No backend gets one: tenants choose those. */
export function frontRoute({ egress }: Path, address: Address): Route {
  return {
    table: MAIN_TABLE,
    protocol: ROUTE_PROTOCOL,
    destination: hostPrefix(address),
    linkIndex: egress.links[0]?.index ?? 0,
    metric: ROUTE_METRIC,
    source: egress.sources[0],
  };
}

export function writeFrontRoutes(writer: Writer, path: Path, addresses: readonly Address[]): void {
  if (addresses[0] !== undefined) writeAddRoute(writer, frontRoute(path, addresses[0]), addresses.slice(1));
}

/** The path's fronts that lack their route, and the routes that are no such route. */
export function matchFrontRoutes(path: Path, present: Route[]): { missing: Address[]; rest: Route[] } {
  const { fronts } = path;
  if (fronts[0] === undefined || present.length === 0)
    return { missing: fronts.map(({ address }) => address), rest: present };
  const model = frontRoute(path, fronts[0].address);
  const wanted = positionsIn(fronts);
  const found = new Uint8Array(fronts.length);
  const rest = present.filter((route) => {
    const position = isLike(model, route) ? wanted.get(route.destination.address) : undefined;
    if (position !== undefined) found[position] = 1;
    return position === undefined;
  });
  return { missing: fronts.filter((_, index) => found[index] === 0).map(({ address }) => address), rest };
}

function isLike(model: Route, route: Route): boolean {
  return (
    route.table === model.table &&
    route.destination.length === model.destination.length &&
    route.linkIndex === model.linkIndex &&
    route.metric === model.metric &&
    route.source === model.source &&
    route.gateway === undefined
  );
}
