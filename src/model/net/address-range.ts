import { ADDRESS_BYTES, familyOf, type Address, type Family, type Prefix } from './address';

/** Consecutive addresses, both ends included. It is empty if `last` is below `first`. */
export interface AddressRange {
  readonly family: Family;
  readonly first: bigint;
  readonly last: bigint;
}

export function numberOf(address: Address): bigint {
  return BigInt(`0x${address}`);
}

export function addressAt(family: Family, number: bigint): Address {
  return number.toString(16).padStart(ADDRESS_BYTES[family] * 2, '0') as Address;
}

export function rangeOf({ address, length }: Prefix): AddressRange {
  const hosts = (1n << BigInt(address.length * 4 - length)) - 1n;
  const number = numberOf(address);
  return { family: familyOf(address), first: number & ~hosts, last: number | hosts };
}

/** A subnet without its network address and IPv4's broadcast. One of one or two addresses has neither. */
export function hostsOf(subnet: AddressRange): AddressRange {
  const { family, first, last } = subnet;
  return sizeOf(subnet) <= 2n
    ? subnet
    : { family, first: first + 1n, last: family === 'IPv4' ? last - 1n : last };
}

export function sizeOf({ first, last }: AddressRange): bigint {
  return last < first ? 0n : last - first + 1n;
}

export function contains({ family, first, last }: AddressRange, address: Address): boolean {
  const number = numberOf(address);
  return family === familyOf(address) && first <= number && number <= last;
}

export function intersection(a: AddressRange, b: AddressRange): AddressRange | undefined {
  const first = a.first > b.first ? a.first : b.first;
  const last = a.last < b.last ? a.last : b.last;
  return a.family === b.family && first <= last ? { family: a.family, first, last } : undefined;
}

/** What is left of `range`, in order and with no empty part. */
export function without(range: AddressRange, holes: readonly AddressRange[]): AddressRange[] {
  const parts: AddressRange[] = [];
  let { first } = range;
  const inside = holes.flatMap((hole) => intersection(range, hole) ?? []);
  for (const hole of inside.sort((a, b) => (a.first < b.first ? -1 : 1))) {
    if (first < hole.first) parts.push({ ...range, first, last: hole.first - 1n });
    if (first <= hole.last) first = hole.last + 1n;
  }
  return first <= range.last ? [...parts, { ...range, first }] : parts;
}

/** In order within each family, with those that overlap or touch as one. */
export function merged(ranges: readonly AddressRange[]): AddressRange[] {
  const result: AddressRange[] = [];
  for (const range of ranges.toSorted(
    (a, b) => a.family.localeCompare(b.family) || Number(a.first - b.first),
  )) {
    const last = result.at(-1);
    if (last?.family !== range.family || range.first > last.last + 1n) result.push(range);
    else if (range.last > last.last) result[result.length - 1] = { ...last, last: range.last };
  }
  return result;
}

/** By bisection, in ranges that are `merged`. */
export function anyContains(ranges: readonly AddressRange[], address: Address): boolean {
  const [family, number] = [familyOf(address), numberOf(address)];
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    const range = ranges[middle];
    if (range && (range.family === family ? range.last < number : range.family < family)) low = middle + 1;
    else high = middle;
  }
  const found = ranges[low];
  return found !== undefined && contains(found, address);
}
