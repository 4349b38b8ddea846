import {
  type Address,
  FAMILIES,
  type Family,
  familyOf,
  formatAddress,
  formatPrefix,
  parsePrefixes,
  type Prefix,
} from '../../../model/net/address';
import {
  addressAt,
  type AddressRange,
  contains,
  hostsOf,
  intersection,
  rangeOf,
  sizeOf,
  without,
} from '../../../model/net/address-range';
import { IPAM_TYPE } from '../../../model/npwg/ipam-config';
import type { NetworkKey } from '../../../model/api/pod-network';
import type { AddressPool } from '../../../kube/objects';
import { attachmentOf, type CachedPool } from '../../caches/custom-resources';
import { oldestFirst } from '../../../model/oldest-first';
import { trueUnless, type StatusUpdate } from '../../status-writer';
import { attachmentNotFound } from '../../problems';
import { attachmentsOn, type AllocatorInput } from '../allocator-input';
import type { Problem } from '../../../model/problem';

export interface Pool {
  readonly object: CachedPool;
  readonly network: NetworkKey;
  readonly subnets: readonly AddressRange[];
  /** Why it isn't Ready. It then gives no address, and takes none back. */
  readonly problem?: Problem;
}

export function readPools(input: AllocatorInput): Pool[] {
  return oldestFirst(input.pools).map((object) => {
    const attachment = attachmentOf(object);
    const prefixes = parsePrefixes(object.spec.cidrs);
    const network = input.networks.keyOf(attachment);
    const problem = input.attachments.has(attachment)
      ? prefixes.flatMap((prefix) => overlaps(prefix, network, input))[0]
      : attachmentNotFound(attachment);
    return {
      object,
      network,
      subnets: prefixes.map(rangeOf),
      problem: input.allocations ? problem : NO_ADDRESS_API,
    };
  });
}

export const NO_ADDRESS_API = {
  reason: 'IPAddressAPIMissing',
  cause: "The cluster doesn't serve networking.k8s.io/v1 IPAddress, which records who has an address",
  cure: 'Upgrade it to Kubernetes 1.33 or later',
};

const BY_EXCLUDE = `Add the pool to "exclude" in the attachment's "ipam", or narrow its range with "range_start" and "range_end"`;
/** By IPAM plugin. */
const NARROWING = new Map([
  [IPAM_TYPE, BY_EXCLUDE],
  ['whereabouts', BY_EXCLUDE],
  ['host-local', `Narrow the attachment's range with "rangeStart" and "rangeEnd"`],
]);

function overlaps(prefix: Prefix, network: NetworkKey, input: AllocatorInput): Problem[] {
  const hosts = hostsOf(rangeOf(prefix));
  const problem = (reason: string, range: AddressRange, owner: string, cure: string): Problem[] => {
    const common = intersection(hosts, range);
    if (!common) return [];
    const [first, last] = [common.first, common.last].map((each) =>
      formatAddress(addressAt(common.family, each)),
    );
    const cause = `${formatPrefix(prefix)} overlaps ${owner}, from ${first ?? ''} to ${last ?? ''}`;
    return [{ reason, cause, cure }];
  };
  return [
    ...input.serviceCIDRs.flatMap(({ name, prefixes }) =>
      prefixes.flatMap((each) =>
        problem(
          'OverlapsServiceCIDR',
          rangeOf(each),
          `ServiceCIDR ${name}`,
          'Replace the pool with one outside it',
        ),
      ),
    ),
    ...attachmentsOn(input, network).flatMap(([name, { ipam }]) =>
      ipam.ranges.flatMap((range) =>
        problem(
          'OverlapsPodRange',
          range,
          `what ${range.plugin} gives to pods on ${name}`,
          `${NARROWING.get(range.plugin) ?? "Change the attachment's addresses"}, or replace the pool with one outside it`,
        ),
      ),
    ),
  ];
}

export function covers({ subnets }: Pool, address: Address): boolean {
  return subnets.some((subnet) => contains(subnet, address));
}

export interface PoolUsage {
  readonly family: Family;
  readonly used: bigint;
  readonly free: bigint;
}

/** `given` are the addresses that we hold; `unavailable` has those and all others that nobody can be given. */
export function usageOf(pool: Pool, given: readonly Address[], unavailable: readonly Address[]): PoolUsage[] {
  return FAMILIES.flatMap((family) => {
    const hosts = pool.subnets.filter((subnet) => subnet.family === family).map(hostsOf);
    if (hosts.length === 0) return [];
    const size = hosts
      .flatMap((range, index) => without(range, hosts.slice(0, index)))
      .reduce((sum, range) => sum + sizeOf(range), 0n);
    const gone = unavailable.filter((address) => hosts.some((range) => contains(range, address)));
    const used = given.filter((address) => familyOf(address) === family && covers(pool, address));
    return { family, used: BigInt(used.length), free: size - BigInt(gone.length) };
  });
}

export function poolStatus(
  pool: Pool,
  pools: readonly Pool[],
  given: readonly Address[],
  usage: readonly PoolUsage[],
): StatusUpdate<AddressPool> {
  const used = given.filter((address) => covers(pool, address));
  const free = usage.reduce((sum, each) => sum + each.free, 0n);
  const others = pools.filter(
    (each) => each !== pool && each.network === pool.network && !each.object.deleting,
  );
  const alone = used.find((address) => !others.some((other) => covers(other, address)));
  return {
    blocksDeletion: !pool.object.deleting || alone !== undefined,
    status: { used: String(used.length), free: String(free) },
    conditions: [
      trueUnless('Ready', 'Usable', pool.problem),
      {
        type: 'InUse',
        holds: alone !== undefined,
        reason: alone ? 'CoversAddresses' : 'Unneeded',
        message: alone ? "It can't finish deleting while it alone covers an address in use." : '',
      },
    ],
  };
}
