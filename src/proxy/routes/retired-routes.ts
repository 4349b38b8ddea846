/**
 * The route to a Service that has gone is retired where open connections depend on it, and stays while they last.
 * Those to an outside address are steered by nothing else. Those to a ClusterIP are steered by their mark, but
 * their sockets still need some route to it.
 */
import { encode } from '../../linux/netlink/writer';
import type { Netns } from '../../linux/netns';
import { type Route, writeDeleteRoute } from '../../linux/rtnetlink/routes';
import { type Address, prefixContains } from '../../model/net/address';
import {
  isOurTable,
  OUTSIDE_ROUTE_METRIC,
  RETIRED_METRIC_FACTOR,
  ROUTE_METRIC,
  ROUTE_PROTOCOL,
} from '../marks';

export function isRetired({ protocol, metric }: Route): boolean {
  return protocol === ROUTE_PROTOCOL && metric >= ROUTE_METRIC * RETIRED_METRIC_FACTOR;
}

/** What must take the place of these routes to Services. */
export function retiredRoutesFor(removed: readonly Route[], present: readonly Route[]): Route[] {
  if (removed.length === 0) return [];
  return removed
    .filter(({ table }) => !isOurTable(table))
    .map((route) => ({ ...route, metric: route.metric * RETIRED_METRIC_FACTOR }))
    .filter(isIrreplaceable(present));
}

/** Deletes the retired routes that no connection needs, and gives the others. */
export function releaseRoutes(netns: Netns, present: readonly Route[], inUse: ReadonlySet<Address>): Route[] {
  const retired = present.filter(isRetired);
  const needed = new Set(
    retired.filter(({ destination }) => inUse.has(destination.address)).filter(isIrreplaceable(present)),
  );
  const requests = encode((writer) => {
    for (const route of retired) if (!needed.has(route)) writeDeleteRoute(writer, route);
  });
  if (requests.length > 0) netns.route.execute('delete retired routes', requests, ['ESRCH']);
  return [...needed];
}

function isIrreplaceable(present: readonly Route[]): (retired: Route) => boolean {
  const own = present.filter(({ protocol }) => protocol !== ROUTE_PROTOCOL);
  return ({ table, metric, destination: { address } }) =>
    metric === OUTSIDE_ROUTE_METRIC * RETIRED_METRIC_FACTOR ||
    !own.some((route) => route.table === table && prefixContains(route.destination, address));
}
