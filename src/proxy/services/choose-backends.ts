/** Choosing each port's backends among a Service's endpoints, for clients on one node. Pure. */
import type { Family } from '../../model/net/address';
import { keepPositions } from './backend-order';
import { portAt } from './vip-index';
import {
  addressesOf,
  type Endpoints,
  type ServiceAddress,
  onPort,
  packEndpoint,
  packEndpoints,
  type Port,
  type Protocol,
  PROTOCOL_NUMBER,
  splitEndpoints,
} from './service';
import type { Slice, SliceMember } from './endpoint-slices';

export interface ServicePort {
  readonly name: string;
  readonly protocol: Protocol;
  readonly port: number;
}

/** Where the clients are. */
export interface NodePlace {
  readonly name: string;
  readonly zone?: string;
}

export interface TrafficPolicy {
  /** `internalTrafficPolicy: Local`. */
  readonly local: boolean;
  readonly affinitySeconds?: number;
}

export interface PortInputs {
  readonly family: Family;
  readonly slices: readonly Slice[];
  readonly node: NodePlace;
  /** The last result for this address, whose backends keep their positions. */
  readonly previous?: ServiceAddress;
}

interface Choice<T> {
  readonly chosen: readonly T[];
  /** They get no new connection, but keep their UDP and SCTP flows. */
  readonly draining: readonly T[];
  readonly drop: boolean;
}

/** Ports that lead to the same endpoints share one choice, so the work grows with ports plus endpoints. */
export function resolvePorts(
  { local, affinitySeconds }: TrafficPolicy,
  ports: readonly ServicePort[],
  { family, slices, node, previous }: PortInputs,
): Port[] {
  const targetsByPort = indexTargets(slices.filter((slice) => slice.family === family));
  const choices = new Map<string, Choice<string>>();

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
        each.members.map((member) => ({ ...member, port: each.port })),
      );
      const { chosen, draining, drop } = choose(local, candidates, node);
      const backends = keepPositions(splitEndpoints(before, family), chosen.map(packEndpoint));
      return finish(backends.join('') as Endpoints, () => packEndpoints(draining), drop);
    }

    const key = targets.map(({ slice }) => slice).join();
    let choice = choices.get(key);
    if (choice === undefined) {
      const members = targets.flatMap((each) => each.members);
      choices.set(key, (choice = chooseAddresses(local, members, node, addressesOf(before, family))));
    }
    const { chosen, draining, drop } = choice;
    return finish(onPort(chosen, target), () => onPort(draining, target), drop);
  });
}

/** A port of one slice, which is given by its position. */
interface SlicePort {
  readonly slice: number;
  readonly port: number;
  readonly members: readonly SliceMember[];
}

/** By the port's protocol and name. */
function indexTargets(slices: readonly Slice[]): Map<string, SlicePort[]> {
  const index = new Map<string, SlicePort[]>();
  slices.forEach(({ ports, members }, slice) => {
    // An empty slice's port numbers make no difference to anyone.
    for (const { name, protocol, port } of members.length > 0 ? ports : []) {
      const [key, target] = [`${protocol} ${name}`, { slice, port, members }];
      if (!index.get(key)?.push(target)) index.set(key, [target]);
    }
  });
  return index;
}

function chooseAddresses(
  local: boolean,
  members: readonly SliceMember[],
  node: NodePlace,
  previous: readonly string[],
): Choice<string> {
  const { chosen, draining, drop } = choose(local, members, node);
  const addresses = (some: readonly SliceMember[]): string[] => some.map(({ address }) => address);
  return {
    chosen: keepPositions(previous, addresses(chosen)),
    draining: keepPositions([], addresses(draining)),
    drop,
  };
}

function choose<T extends SliceMember>(local: boolean, candidates: readonly T[], node: NodePlace): Choice<T> {
  const chosen = local
    ? usable(candidates.filter((candidate) => candidate.node === node.name))
    : nearest(usable(candidates), node);
  const picked = new Set(chosen);
  return {
    chosen,
    draining: candidates.filter((candidate) => !picked.has(candidate)),
    drop: chosen.length === 0 && usable(candidates).length > 0,
  };
}

function usable<T extends SliceMember>(candidates: readonly T[]): T[] {
  const ready = candidates.filter(({ state }) => state === 'ready');
  return ready.length > 0 ? ready : candidates.filter(({ state }) => state === 'leaving');
}

/** A level of hints counts only if every ready endpoint has one and some name this place. */
function nearest<T extends SliceMember>(candidates: T[], node: NodePlace): T[] {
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
