import type { Netns } from '../../linux/netns';
import { type KernelAddress, type KernelLink, listAddresses, listLinks } from '../../linux/rtnetlink/links';
import { listRoutes, type Route } from '../../linux/rtnetlink/routes';
import type { Address } from '../../model/net/address';
import { isOurTable, ROUTE_PROTOCOL } from '../marks';

/** A namespace's links, addresses and routes at one moment. Immutable: what is derived from one is remembered. */
export interface Topology {
  readonly links: readonly KernelLink[];
  readonly addresses: readonly KernelAddress[];
  readonly routes: readonly Route[];
  /** On a gateway: routers that it doesn't use yet, and that have just answered. */
  readonly answeringRouters?: readonly Address[];
}

export type KernelLinks = Pick<Topology, 'links' | 'addresses'>;

export function readLinks(netns: Netns): KernelLinks {
  return { links: listLinks(netns), addresses: listAddresses(netns) };
}

export function readTopology(netns: Netns): Topology {
  return { ...readLinks(netns), routes: listRoutes(netns) };
}

/** For keeping: a pod may have thousands of routes to Services, and no plan depends on them. */
export function withoutVipRoutes(topology: Topology): Topology {
  const routes = topology.routes.filter(
    ({ protocol, table }) => protocol !== ROUTE_PROTOCOL || isOurTable(table),
  );
  return { ...topology, routes };
}
