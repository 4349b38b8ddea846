import type { Address } from '../../model/net/address';
import { Memo } from '../memo';
import { type Front, type Port, PROTOCOL_NUMBER } from './service';

const indexes = new Memo<readonly Front[], Map<Address, number>>();

/** Where each address is among the fronts. Pods with the same view share it. */
export function positionsIn(fronts: readonly Front[]): ReadonlyMap<Address, number> {
  return indexes.get(fronts, 0, () => new Map(fronts.map(({ address }, index) => [address, index])));
}

export function frontAt(fronts: readonly Front[], address: Address): Front | undefined {
  const position = positionsIn(fronts).get(address);
  return position === undefined ? undefined : fronts[position];
}

const portIndexes = new Memo<Front, Map<number, Port>>();

/** `protocol` is its number. */
export function portAt(front: Front, protocol: number, port: number): Port | undefined {
  const key = (first: number, second: number): number => (first << 16) | second;
  const ports = portIndexes.get(
    front,
    0,
    () => new Map(front.ports.map((each) => [key(PROTOCOL_NUMBER[each.protocol], each.port), each])),
  );
  return ports.get(key(protocol, port));
}
