import type { Address } from '../model/address';
import { Memo } from './memo';
import type { Front } from './service';

const indexes = new Memo<readonly Front[], Map<Address, number>>();

/** Where each address is among the fronts. Pods with the same view share it. */
export function positionsIn(fronts: readonly Front[]): ReadonlyMap<Address, number> {
  return indexes.get(fronts, 0, () => new Map(fronts.map(({ address }, index) => [address, index])));
}
