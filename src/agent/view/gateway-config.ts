import { isDeepStrictEqual } from 'node:util';
import type { SharePort } from '../../model/api/balancer';
import { append } from '../../model/groups';
import { type Address, type Family, familyOf } from '../../model/net/address';
import type { GatewayConfig, GatewayPort } from '../../proxy/gateway/config';
import { sourcePortsOf } from '../../proxy/gateway/source-addresses';
import { type NodeLocation, resolvePorts } from '../../proxy/services/choose-backends';
import type { Slice } from '../../proxy/services/endpoint-slices';
import type { ServiceSpec } from '../../proxy/services/resolve';
import { slicesInUse } from '../../model/service/slices-in-use';
import { byProtocolAndPort, portName, type ServiceAddress } from '../../proxy/services/service';
import type { Balancer, ListedMember } from './balancer';
import { byService } from './outside-addresses';

/** A gateway pod that a balancer lists. */
export interface ResolvedGateway {
  readonly balancer: Balancer;
  readonly member: ListedMember;
  readonly config: GatewayConfig;
  /** The UIDs of the Services that have ports at each address, and whose backends are known. */
  readonly services: ReadonlyMap<Address, readonly string[]>;
  /** Those of them that have no backend there. */
  readonly withoutBackends: ReadonlyMap<Address, readonly string[]>;
}

/** A Service that a balancer serves. */
export interface ServedService {
  readonly spec: ServiceSpec;
  readonly slices: Iterable<Slice>;
  /** Its backends can be given a return path. */
  readonly canReturn: boolean;
  /** They are to see the client's address, and so get one. */
  readonly keepsClient: boolean;
}

/**
 * Joins a balancer's shares with their Services, and chooses the backends for a gateway on one node. Pure.
 * Backends keep the positions that they had in `previous`.
 */
export function resolveGateway(
  balancer: Balancer,
  member: ListedMember,
  node: NodeLocation,
  lookUp: (service: SharePort['service']) => ServedService | undefined,
  previous?: GatewayConfig,
): ResolvedGateway {
  const earlier = new Map(
    previous?.shares.flatMap(({ vips }) => vips.map((vip) => [vip.address, vip] as const)),
  );
  const services = new Map<Address, readonly string[]>();
  const withoutBackends = new Map<Address, string[]>();
  const shares = balancer.shares.map(({ id, bandwidth, addresses, ports }) => ({
    name: id,
    bitsPerSecond: bandwidth,
    vips: addresses.map((address) => {
      const uids: string[] = [];
      const resolved = byService(ports).flatMap(({ service, own }): GatewayPort[] => {
        const served = lookUp(service);
        if (served === undefined) return [];
        // A guest would reply straight to the client, from an address that the client didn't ask.
        const hasGuests = [...served.slices].some((slice) => slice.hasGuests);
        const hasReturnPath = served.canReturn && member.mac !== undefined && !hasGuests;
        const keepsClient = served.keepsClient && hasReturnPath;
        const { spec } = served;
        const slices = slicesInUse(spec, [...served.slices]);
        const found = gatewayPorts(address, own, spec, slices, node, earlier.get(address));
        if (found.length > 0 && knowsBackends(spec, slices, familyOf(address))) {
          uids.push(service.uid);
          if (found.every(({ backends }) => backends === '')) append(withoutBackends, address, service.uid);
        }
        return found.map((port) => ({ ...port, hasReturnPath, keepsClient }));
      });
      services.set(address, uids.sort());
      return { address, ports: resolved.sort(byProtocolAndPort) };
    }),
  }));
  const { members } = balancer;
  const config = {
    uid: member.uid,
    routers: balancer.routers,
    staticAddresses: member.staticAddresses,
    ...(balancer.isActiveActive && { sourcePorts: sourcePortsOf(members.indexOf(member), members.length) }),
    shares,
  };
  return {
    balancer,
    member,
    config: previous && isDeepStrictEqual(previous, config) ? previous : config,
    services,
    withoutBackends,
  };
}

/** A selector gives each family a slice, if only an empty one. It may arrive after the balancer's news of the Service. */
function knowsBackends(spec: ServiceSpec, slices: readonly Slice[], family: Family): boolean {
  return !spec.hasSelector || slices.some((slice) => slice.family === family);
}

function gatewayPorts(
  address: Address,
  listed: readonly SharePort[],
  spec: ServiceSpec,
  slices: readonly Slice[],
  node: NodeLocation,
  previous: ServiceAddress | undefined,
): GatewayPort[] {
  const family = familyOf(address);
  if (!spec.clusterIPs.some((each) => familyOf(each) === family)) return [];
  const byNumber = new Map(spec.ports.map((port) => [portName(port), port]));
  const ports = listed.flatMap(({ protocol, port, service }) => {
    const own = byNumber.get(portName({ protocol, port: service.port }));
    return own ? { ...own, port } : [];
  });
  // A client must find its backend at every gateway, wherever that runs.
  const place = spec.affinitySeconds ? { name: '', unreachable: node.unreachable } : node;
  const inputs = { family, slices, node: place, previous };
  // `internalTrafficPolicy` is not for these clients, and a gateway reaches every node's pods alike.
  return resolvePorts({ ...spec, local: false }, ports, inputs).map((port) => ({
    ...port,
    sourceRanges: spec.sourceRanges,
  }));
}
