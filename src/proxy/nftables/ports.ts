import type { Address, Family } from '../../model/address';
import { countEndpoints, type Port, PROTOCOL_NUMBER, unpackEndpoints } from '../service';
import {
  destinationPort,
  dnatFrom,
  equals,
  ip,
  isIn,
  meta,
  natTo,
  type Operand,
  random,
  remember,
  verdict,
} from './expressions';
import { type Chain, Field, hexOf, hostWord, type NamedSet, type Verdict } from './objects';

/** Which of a pod's tables, and which of its networks. */
export interface Place {
  readonly family: Family;
  readonly slot: number;
}

export const AFFINITY_PREFIX = 'affinity-';

export function setNames(slot: number): Record<'fronts' | 'services' | 'backends' | 'sources', string> {
  return {
    fronts: `fronts-${slot}`,
    services: `services-${slot}`,
    backends: `backends-${slot}`,
    sources: `sources-${slot}`,
  };
}

export function portOperands(family: Family): Operand[] {
  return [ip(family, 'daddr'), meta('l4proto'), destinationPort];
}

/** What `portOperands` load for a packet to this port: each field is padded to a whole register. */
export function portKey(address: Address, { protocol, port }: Pick<Port, 'protocol' | 'port'>): string {
  return `${address}${hexOf(PROTOCOL_NUMBER[protocol], 1)}000000${hexOf(port, 2)}0000`;
}

/** The port's entry in the services map. One without any is refused. */
export function portVerdict(place: Place, address: Address, port: Port): Verdict | undefined {
  const count = countEndpoints(port.backends, place.family);
  if (count === 0) return port.drop ? { code: 'drop' } : undefined;
  return { code: 'goto', chain: port.affinitySeconds ? affinityName(address, port) : pickName(place, count) };
}

export function pickName({ slot }: Place, count: number): string {
  return `pick-${slot}-${count}`;
}

/** Shared by all ports with this many backends. */
export function pickChain(place: Place, count: number): Chain {
  const key = [...portOperands(place.family), random(count)];
  return {
    name: pickName(place, count),
    rules: [{ steps: [dnatFrom(place.family, key, setNames(place.slot).backends)] }],
  };
}

function affinityName(address: Address, { protocol, port }: Port): string {
  return `${AFFINITY_PREFIX}${address}-${protocol.toLowerCase()}-${port}`;
}

/** A chain, and for each backend a timed set of its clients. The sets are the only state in the table. */
export function affinityOf(
  place: Place,
  address: Address,
  port: Port | undefined,
): { chain: Chain; sets: NamedSet[] } | undefined {
  const seconds = port?.affinitySeconds;
  if (!seconds || port.backends === '') return undefined;
  const { family } = place;
  const name = affinityName(address, port);
  const client = [ip(family, 'saddr')];
  const backends = unpackEndpoints(port.backends, family).map((backend) => {
    const set = `${name}-${backend.address}-${backend.port}`;
    return {
      set,
      steps: [remember(client, set, seconds), natTo('dnat', family, backend.address, hexOf(backend.port, 2))],
    };
  });
  const rules = [
    ...backends.map(({ set, steps }) => ({ steps: [isIn(client, set), ...steps] })),
    ...backends.map(({ steps }, index) => ({
      steps: [equals(random(backends.length - index), hostWord(0)), ...steps],
    })),
    {
      steps: [verdict({ code: 'goto', chain: pickName(place, backends.length) })],
      comment: 'when a set is full',
    },
  ];
  return { chain: { name, rules }, sets: backends.map(({ set }) => ({ name: set, key: [Field[family]] })) };
}
