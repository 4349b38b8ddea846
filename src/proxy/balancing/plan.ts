import { isDeepStrictEqual } from 'node:util';
import {
  type Address,
  FAMILIES,
  type Family,
  familyOf,
  hostPrefix,
  prefixContains,
} from '../../model/address';
import type { KernelAddress } from '../../linux/rtnetlink/links';
import { egressOf, type Interface, type Topology } from '../egress';
import type { Egress, Path, Plan } from '../plan';
import { unpackEndpoints } from '../service';
import type { GatewayRole } from './role';
import { classesOf } from './shaping';
import type { GatewayFront, GatewayShare } from './share';

/**
 * Decides what a gateway's namespace should hold. Pure. Whatever is as in `previous` keeps its identity,
 * so that a change of backends is applied as a difference.
 */
export function planGateway(
  shares: readonly GatewayShare[],
  topology: Topology,
  link: Interface,
  previous?: Plan,
): Plan {
  const paths = FAMILIES.flatMap((family): Path[] => {
    const egress = egressOf(lasting(topology, link), [link], family);
    if (egress.links.length === 0) return [];
    const fronts = shares
      .flatMap((share) => share.fronts.filter(({ address }) => familyOf(address) === family))
      .sort((a, b) => (a.address < b.address ? -1 : Number(a.address > b.address)));
    const role = { ...roleOf(fronts, egress), shaped: shapedIn(shares, family) };
    return [{ family, slot: 0, egress, fronts, role }];
  });
  return keepingLayout(paths, previous);
}

/** Takes each path's egress and role from `previous` where they are equal. */
export function keepingLayout(paths: readonly Path[], previous: Plan | undefined): Plan {
  return {
    paths: paths.map((path) => {
      const old = previous?.paths.find(({ family, slot }) => family === path.family && slot === path.slot);
      const isSame = old && isDeepStrictEqual([old.egress, old.role], [path.egress, path.role]);
      return isSame && path.role ? { ...path, egress: old.egress, role: old.role } : path;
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

export function isOnLink({ nextHops }: Egress, address: Address): boolean {
  return nextHops.some(
    ({ destination, gateway }) =>
      gateway === undefined && destination.length > 0 && prefixContains(destination, address),
  );
}

function roleOf(fronts: readonly GatewayFront[], egress: Egress): Omit<GatewayRole, 'shaped'> {
  const ports = fronts.flatMap(({ address, ports }) =>
    ports.map((port) => ({ ...port, listener: { address, protocol: port.protocol, port: port.port } })),
  );
  const returning = ports.flatMap(({ listener, backends, keepsClient }) =>
    unpackEndpoints(backends, familyOf(listener.address))
      .map(({ address }) => address)
      // Behind a router a backend sees the router's hardware address, and can't tell the gateway's packets.
      .filter((address) => keepsClient && isOnLink(egress, address)),
  );
  return {
    kind: 'gateway',
    restricted: ports.flatMap(({ listener, sourceRanges }) => {
      const sources = sourceRanges?.filter(({ address }) => familyOf(address) === familyOf(listener.address));
      return sources ? [{ ...listener, sources }] : [];
    }),
    transparent: ports.flatMap(({ listener, keepsClient }) => (keepsClient ? [listener] : [])),
    returning: [...new Set(returning)].sort(),
  };
}

function shapedIn(shares: readonly GatewayShare[], family: Family): GatewayRole['shaped'] {
  return classesOf(shares).flatMap(({ share, toBackend, toClient }) =>
    share.fronts
      .filter(({ address }) => familyOf(address) === family)
      .map(({ address }) => ({ address, toBackend, toClient })),
  );
}
