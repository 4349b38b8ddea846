/**
 * A socket needs some route to the address that it connected to, even if its packets are then steered elsewhere.
 * In a pod that has no other, the route to a Service that has gone is retired: it stays while connections use it.
 */
import { encode } from '../linux/netlink/writer';
import type { Netns } from '../linux/netns';
import { MAIN_TABLE, type Route, writeDeleteRoute } from '../linux/rtnetlink/routes';
import { type Address, prefixContains } from '../model/address';
import { RETIRED_ROUTE_METRIC, ROUTE_PROTOCOL } from './identifiers';

export function isRetired({ protocol, metric }: Route): boolean {
  return protocol === ROUTE_PROTOCOL && metric === RETIRED_ROUTE_METRIC;
}

/** What must take the place of these routes to Services. */
export function retiredRoutesFor(removed: readonly Route[], present: readonly Route[]): Route[] {
  if (removed.length === 0) return [];
  const isCovered = coverOf(present);
  return removed
    .filter(({ table, destination }) => table === MAIN_TABLE && !isCovered(destination.address))
    .map((route) => ({ ...route, metric: RETIRED_ROUTE_METRIC }));
}

/** Deletes the retired routes that no connection needs. */
export function releaseRoutes(netns: Netns, present: readonly Route[], inUse: ReadonlySet<Address>): void {
  const isCovered = coverOf(present);
  const requests = encode((writer) => {
    for (const route of present.filter(isRetired)) {
      const { address } = route.destination;
      if (!inUse.has(address) || isCovered(address)) writeDeleteRoute(writer, route);
    }
  });
  if (requests.length > 0) netns.route.execute('delete retired routes', requests, ['ESRCH']);
}

function coverOf(present: readonly Route[]): (address: Address) => boolean {
  const own = present.filter(({ table, protocol }) => table === MAIN_TABLE && protocol !== ROUTE_PROTOCOL);
  return (address) => own.some(({ destination }) => prefixContains(destination, address));
}
