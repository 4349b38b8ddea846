/** Choosing each port's backends among a Service's endpoints, for clients on one node. Pure. */
import type { Address, Family } from '../../model/net/address';
import { type NamedPort, PROTOCOL_NUMBER } from '../../model/net/protocol';
import { keepPositions } from './backend-order';
import type { Slice, SliceBackend } from './endpoint-slices';
import {
  addressesOf,
  type Endpoints,
  onPort,
  packEndpoint,
  packEndpoints,
  type Port,
  type ServiceAddress,
  splitEndpoints,
} from './service';
import { portAt } from './vip-index';

/** Where the clients are. */
export interface NodeLocation {
  readonly name: string;
  readonly zone?: string;
  /** The backends on the Service's network that don't answer there. */
  readonly unreachable?: ReadonlySet<Address>;
}

export interface TrafficPolicy {
  /** `internalTrafficPolicy: Local`. */
  readonly local: boolean;
  readonly affinitySeconds?: number;
}

export interface PortInputs {
  readonly family: Family;
  readonly slices: readonly Slice[];
  readonly node: NodeLocation;
  /** The last result for this address, whose backends keep their positions. */
  readonly previous?: ServiceAddress;
}

interface BackendChoice<T> {
  readonly chosen: readonly T[];
  /** They get no new connection, but keep their UDP and SCTP flows. */
  readonly draining: readonly T[];
  readonly drop: boolean;
}

/** Ports that lead to the same endpoints share one choice, so the work grows with ports plus endpoints. */
export function resolvePorts(
  { local, affinitySeconds }: TrafficPolicy,
  ports: readonly NamedPort[],
  { family, slices, node, previous }: PortInputs,
): Port[] {
  const targetsByPort = indexTargets(slices.filter((slice) => slice.family === family));
  const choices = new Map<string, BackendChoice<string>>();

  return ports.map(({ name, protocol, port }) => {
    const targets = targetsByPort.get(`${protocol} ${name}`) ?? [];
    const before =
      (previous && portAt(previous, PROTOCOL_NUMBER[protocol], port)?.backends) ?? ('' as Endpoints);
    const finish = (backends: Endpoints, draining: () => Endpoints, drop: boolean): Port => ({
      protocol,
      port,
      backends,
      draining: (protocol !== 'TCP' && draining()) || undefined,
      drop: drop || undefined,
      affinitySeconds,
    });

    const target = targets[0]?.port ?? 0;
    if (targets.some((each) => each.port !== target)) {
      const candidates = targets.flatMap((each) =>
        each.backends.map((endpoint) => ({ ...endpoint, port: each.port })),
      );
      const { chosen, draining, drop } = choose(local, candidates, node);
      const backends = keepPositions(splitEndpoints(before, family), chosen.map(packEndpoint));
      return finish(backends.join('') as Endpoints, () => packEndpoints(draining), drop);
    }

    const key = targets.map(({ slice }) => slice).join();
    let choice = choices.get(key);
    if (choice === undefined) {
      const endpoints = targets.flatMap((each) => each.backends);
      choices.set(key, (choice = chooseAddresses(local, endpoints, node, addressesOf(before, family))));
    }
    const { chosen, draining, drop } = choice;
    return finish(onPort(chosen, target), () => onPort(draining, target), drop);
  });
}

/** A port of one slice, which is given by its position. */
interface PortOfSlice {
  readonly slice: number;
  readonly port: number;
  readonly backends: readonly SliceBackend[];
}

/** By the port's protocol and name. */
function indexTargets(slices: readonly Slice[]): Map<string, PortOfSlice[]> {
  const index = new Map<string, PortOfSlice[]>();
  slices.forEach(({ ports, backends }, slice) => {
    // An empty slice's port numbers make no difference to anyone.
    for (const { name, protocol, port } of backends.length > 0 ? ports : []) {
      const [key, target] = [`${protocol} ${name}`, { slice, port, backends }];
      if (!index.get(key)?.push(target)) index.set(key, [target]);
    }
  });
  return index;
}

function chooseAddresses(
  local: boolean,
  endpoints: readonly SliceBackend[],
  node: NodeLocation,
  previous: readonly string[],
): BackendChoice<string> {
  const { chosen, draining, drop } = choose(local, endpoints, node);
  const addresses = (some: readonly SliceBackend[]): string[] => some.map(({ address }) => address);
  return {
    chosen: keepPositions(previous, addresses(chosen)),
    draining: keepPositions([], addresses(draining)),
    drop,
  };
}

function choose<T extends SliceBackend>(
  local: boolean,
  candidates: readonly T[],
  node: NodeLocation,
): BackendChoice<T> {
  const answers = ({ address }: T): boolean => !node.unreachable?.has(address);
  const allowed = usable(local ? candidates.filter((candidate) => candidate.node === node.name) : candidates);
  // If none answers, the fault may as well be on this side.
  const answering = allowed.some(answers) ? allowed.filter(answers) : allowed;
  const chosen = local ? answering : nearest(answering, node);
  const picked = new Set(chosen);
  return {
    chosen,
    draining: candidates.filter((candidate) => !picked.has(candidate) && answers(candidate)),
    drop: chosen.length === 0 && usable(candidates).length > 0,
  };
}

function usable<T extends SliceBackend>(candidates: readonly T[]): T[] {
  const ready = candidates.filter(({ state }) => state === 'ready');
  return ready.length > 0 ? ready : candidates.filter(({ state }) => state === 'leaving');
}

/** A level of hints counts only if every ready endpoint has one and some name this place. */
function nearest<T extends SliceBackend>(candidates: T[], node: NodeLocation): T[] {
  for (const [level, place] of [
    ['forNodes', node.name],
    ['forZones', node.zone],
  ] as const) {
    if (place === undefined || !candidates.every((each) => each.state === 'ready' && each[level]?.length))
      continue;
    const near = candidates.filter((each) => each[level]?.includes(place));
    if (near.length > 0) return near;
  }
  return candidates;
}
