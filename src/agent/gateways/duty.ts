import { type Address, familyOf } from '../../model/address';
import type { SharePort } from '../../model/balancer';
import type { GatewayPort, GatewayShare } from '../../proxy/balancing/share';
import {
  candidatesFor,
  type NodePlace,
  resolvePort,
  type ServiceSpec,
  slicesInUse,
} from '../../proxy/resolve';
import { PROTOCOL_NUMBER } from '../../proxy/service';
import type { Slice } from '../../proxy/slices';
import type { Balancer, Member } from './balancer';

/** What one gateway pod is to do. */
export interface Duty {
  readonly balancer: Balancer;
  readonly member: Member;
  readonly shares: readonly GatewayShare[];
  /** The UIDs of the Services that have ports at each address. */
  readonly services: ReadonlyMap<Address, readonly string[]>;
}

/** A Service that a balancer serves. */
export interface Served {
  readonly spec: ServiceSpec;
  readonly slices: Iterable<Slice>;
  /** Its backends get a return path. */
  readonly keepsClient: boolean;
}

/** Joins a balancer's shares with their Services, and chooses the backends for a gateway on one node. Pure. */
export function resolveDuty(
  balancer: Balancer,
  member: Member,
  node: NodePlace,
  lookUp: (service: SharePort['service']) => Served | undefined,
): Duty {
  const services = new Map<Address, readonly string[]>();
  const shares = balancer.shares.map(({ id, bandwidth, addresses, ports }) => ({
    name: id,
    bitsPerSecond: bandwidth,
    fronts: addresses.map((address) => {
      const uids = new Set<string>();
      const resolved = ports.flatMap((port) => {
        const served = lookUp(port.service);
        const found = served && gatewayPort(address, port, served, node);
        if (found) uids.add(port.service.uid);
        return found ? { ...found, keepsClient: served.keepsClient && member.mac !== undefined } : [];
      });
      services.set(address, [...uids].sort());
      resolved.sort((a, b) => PROTOCOL_NUMBER[a.protocol] - PROTOCOL_NUMBER[b.protocol] || a.port - b.port);
      return { address, ports: resolved };
    }),
  }));
  return { balancer, member, shares, services };
}

function gatewayPort(
  address: Address,
  { protocol, port, service }: SharePort,
  { spec, slices }: Served,
  node: NodePlace,
): GatewayPort | undefined {
  const family = familyOf(address);
  const own = spec.ports.find((each) => each.protocol === protocol && each.port === service.port);
  if (own === undefined || !spec.clusterIPs.some((each) => familyOf(each) === family)) return undefined;
  const candidates = candidatesFor(own, family, slicesInUse(spec, [...slices]));
  // `internalTrafficPolicy` is not for these clients, and a gateway reaches every node's pods alike.
  const chosen = resolvePort({ ...spec, local: false }, { ...own, port }, candidates, node);
  return { ...chosen, sourceRanges: spec.sourceRanges };
}
