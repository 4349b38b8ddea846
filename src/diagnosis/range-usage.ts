/** How full the ranges of Byway's IPAM are. */
import { keyOf } from '../kube/objects';
import { append } from '../model/groups';
import { type Address, familyOf } from '../model/net/address';
import { addressAt } from '../model/net/address-range';
import type { AttachmentName } from '../model/npwg/attachment-name';
import { type PodRange, rangeKeyOf, sizeOfRange } from '../model/npwg/ipam-config';
import type { AttachmentInfo } from './objects/attachment';
import type { PodAddressInfo } from './objects/pod-address';

export interface RangeUsage {
  readonly range: PodRange;
  /** All that have the range, by name. */
  readonly attachments: readonly AttachmentName[];
  /** Addresses that a pod holds. */
  readonly used: bigint;
  /** Those that no pod holds, and that are kept for a StatefulSet's ordinal, an IPAMClaim or a load balancer. */
  readonly reserved: bigint;
  readonly free: bigint;
}

/**
 * Ranges that give the same addresses are one. An address counts in each range that could give it, whichever did.
 * `poolAddresses` are the load balancers', which no pod gets under any `network_name`.
 * Addresses are sorted once, so that a thousand ranges cost little more than one.
 */
export function rangeUsage(
  attachments: Iterable<Pick<AttachmentInfo, 'namespace' | 'name' | 'ipam'>>,
  addresses: Iterable<PodAddressInfo>,
  poolAddresses: Iterable<Address> = [],
): RangeUsage[] {
  const ranges = new Map<string, { range: PodRange; names: Set<AttachmentName> }>();
  for (const attachment of attachments)
    for (const range of attachment.ipam.podRanges) {
      const key = rangeKeyOf(range);
      const entry = ranges.get(key) ?? { range, names: new Set() };
      ranges.set(key, entry);
      entry.names.add(keyOf(attachment) as AttachmentName);
    }

  const sorted = new Map<string, Address[]>();
  const ofPools = new Set(poolAddresses);
  for (const address of ofPools) append(sorted, `${familyOf(address)} pool`, address);
  for (const { networkName, address, holders, reservedFor } of addresses) {
    // An object with neither keeps its address too, until it is deleted.
    const state = holders.length === 0 && reservedFor ? 'reserved' : 'used';
    append(sorted, `${familyOf(address)} ${state} ${networkName}`, address);
    if (ofPools.has(address)) append(sorted, `${familyOf(address)} twice ${networkName}`, address);
  }
  for (const list of sorted.values()) list.sort();

  const count = (group: string, { parts }: PodRange): bigint =>
    parts.reduce((sum, { family, first, last }) => {
      const list = sorted.get(`${family} ${group}`) ?? [];
      const [from, to] = [addressAt(family, first), addressAt(family, last)];
      return sum + BigInt(countWhile(list, (each) => each <= to) - countWhile(list, (each) => each < from));
    }, 0n);
  return [...ranges.values()]
    .map(({ range, names }) => {
      const { networkName } = range;
      const used = count(`used ${networkName}`, range);
      const pooled = count('pool', range) - count(`twice ${networkName}`, range);
      const reserved = count(`reserved ${networkName}`, range) + pooled;
      const free = sizeOfRange(range) - used - reserved;
      return { range, attachments: [...names].sort(), used, reserved, free };
    })
    .sort((a, b) => (a.attachments[0] ?? '').localeCompare(b.attachments[0] ?? ''));
}

/** A binary search for the first address that fails the test. */
function countWhile(sorted: readonly Address[], test: (address: Address) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const address = sorted[middle];
    if (address !== undefined && test(address)) low = middle + 1;
    else high = middle;
  }
  return low;
}
