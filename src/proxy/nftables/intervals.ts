import type { Family } from '../../model/net/address';
import { addressAt, type AddressRange, merged } from '../../model/net/address-range';
import { Field, type FilledSet } from './netlink/objects';

/** Of ranges of that family. They are merged, as the kernel refuses intervals that overlap. */
export function intervalSet(name: string, family: Family, ranges: readonly AddressRange[]): FilledSet {
  const bits = BigInt(Field[family].bytes * 8);
  const elements = merged(ranges).map(({ first, last }): FilledSet['elements'][number] =>
    (last + 1n) >> bits
      ? [addressAt(family, first)]
      : [addressAt(family, first), addressAt(family, last + 1n)],
  );
  return { name, key: [Field[family]], kind: 'intervals', elements };
}
