import { formatAddress, type Address, type Family } from '../../../model/net/address';
import {
  addressAt,
  type AddressRange,
  contains,
  hostsOf,
  intersection,
  sizeOf,
  without,
} from '../../../model/net/address-range';
import type { NamespaceLabels, NetworkKey } from '../../../model/api/pod-network';
import { fromLabelSelector, selectsNamespace } from '../../../model/selector';
import { covers, type Pool } from './pools';
import type { Problem } from '../../../model/problem';

export type AddressResult = { readonly address: Address } | { readonly problem: Problem };

export interface Requester {
  readonly network: NetworkKey;
  /** Absent for an address that all namespaces share. */
  readonly namespace?: string;
}

/** One CIDR, and all pools that list it. */
interface CidrBlock {
  readonly subnet: AddressRange;
  readonly pools: Pool[];
  /** Where automatic picks may still find something: the preferred ranges, and the last resort. */
  unsearched?: { readonly upper: AddressRange[]; readonly lower: AddressRange[] };
}

/**
 * The pools' addresses, for one round of decisions. It keeps no bitmap: its cost is in the addresses taken.
 * Where pools overlap the narrowest CIDR decides, so a small pool can reserve, retire or close part of a large one.
 */
export class AddressSpace {
  readonly #blocks = new Map<NetworkKey, CidrBlock[]>();

  constructor(
    private readonly pools: readonly Pool[],
    private readonly labelsOf: NamespaceLabels,
    private readonly taken: Set<Address>,
  ) {
    for (const pool of pools.filter(({ object }) => !object.deleting)) {
      const blocks = this.#blocks.get(pool.network) ?? [];
      this.#blocks.set(pool.network, blocks);
      for (const subnet of pool.subnets) {
        const same = blocks.find((block) => isWithin(block.subnet, subnet) && isWithin(subnet, block.subnet));
        if (same) same.pools.push(pool);
        else blocks.push({ subnet, pools: [pool] });
      }
    }
  }

  take(address: Address): void {
    this.taken.add(address);
  }

  isOn(network: NetworkKey, address: Address): boolean {
    return this.pools.some((pool) => pool.network === network && covers(pool, address));
  }

  /** Whether any pool of the family would give it addresses unasked, full or not. */
  offers(requester: Requester, family: Family): boolean {
    return this.#automatic(requester, family).length > 0;
  }

  /** The first free address, which stays free until `take`. */
  pick(requester: Requester, family: Family): AddressResult {
    const blocks = this.#automatic(requester, family);
    for (const band of ['upper', 'lower'] as const) {
      for (const block of blocks) {
        block.unsearched ??= bandsOf(block, this.#blocks.get(requester.network) ?? []);
        const address = this.#firstFree(block.unsearched[band]);
        if (address) return { address };
      }
    }
    const where = `on ${requester.network} that is open to ${describeRequester(requester)}`;
    if (blocks.length > 0)
      return refusal(
        'PoolExhausted',
        `Every ${family} pool ${where} is full`,
        'Free an address, or add a pool',
      );
    const cause = `There is no Ready ${family} pool with allocation Auto ${where}`;
    const cure = 'Have an administrator add one or mend it, or ask for an address of a Manual pool';
    return { problem: { reason: 'NoAddressPool', cause, cure, mayBeTransient: true } };
  }

  request(requester: Requester, address: Address): AddressResult {
    const [block] = (this.#blocks.get(requester.network) ?? [])
      .filter(({ subnet }) => contains(subnet, address))
      .sort((a, b) => (sizeOf(a.subnet) < sizeOf(b.subnet) ? -1 : 1));
    const text = formatAddress(address);
    const notAllowed = (why: string): AddressResult => ({
      problem: {
        reason: 'AddressNotAllowed',
        cause: `${text} ${why}`,
        cure: 'Ask for an address of a Ready pool that is open to the namespace',
        mayBeTransient: true,
      },
    });
    if (!block) return notAllowed(`is in no pool on ${requester.network}`);
    if (!contains(hostsOf(block.subnet), address))
      return notAllowed('is the network or broadcast address of its pool');
    const open = block.pools.filter((pool) => this.#isOpen(pool, requester));
    if (open.length === 0)
      return notAllowed(`is in a pool that is closed to ${describeRequester(requester)}`);
    if (open.every((pool) => pool.problem)) return notAllowed("is in a pool that isn't Ready");
    if (block.pools.some(({ object }) => object.spec.allocation === 'Drain'))
      return notAllowed('is in a pool that is being drained');
    if (!this.taken.has(address)) return { address };
    return refusal('AddressTaken', `${text} is in use`, 'Ask for another, or wait until it is given up');
  }

  #automatic(requester: Requester, family: Family): CidrBlock[] {
    return (this.#blocks.get(requester.network) ?? []).filter(
      ({ subnet, pools }) =>
        subnet.family === family &&
        pools.every(({ object }) => object.spec.allocation === 'Auto') &&
        pools.some((pool) => !pool.problem && this.#isOpen(pool, requester)),
    );
  }

  #isOpen({ object }: Pool, { namespace }: Requester): boolean {
    const labels = namespace === undefined ? undefined : this.labelsOf(namespace);
    return selectsNamespace(fromLabelSelector(object.spec.namespaceSelector), labels);
  }

  /** Drops the taken addresses that it passes from `ranges`, so that no later pick looks at them. */
  #firstFree(ranges: AddressRange[]): Address | undefined {
    for (let range = ranges.shift(); range; range = ranges.shift()) {
      for (let number = range.first; number <= range.last; number++) {
        const address = addressAt(range.family, number);
        if (this.taken.has(address)) continue;
        ranges.unshift({ ...range, first: number });
        return address;
      }
    }
    return undefined;
  }
}

/** As with ClusterIPs, the lowest addresses are left for those who ask for one, until the rest are gone. */
function bandsOf({ subnet }: CidrBlock, all: readonly CidrBlock[]): NonNullable<CidrBlock['unsearched']> {
  const narrower = all
    .map((block) => block.subnet)
    .filter((each) => each !== subnet && isWithin(each, subnet));
  const hosts = hostsOf(subnet);
  const lowest = BigInt(Math.min(Math.max(16, Number(sizeOf(subnet) / 16n)), 256));
  const upper = { ...hosts, first: hosts.first + lowest };
  return { upper: without(upper, narrower), lower: without(hosts, [upper, ...narrower]) };
}

function isWithin(inner: AddressRange, outer: AddressRange): boolean {
  const common = intersection(inner, outer);
  return common !== undefined && sizeOf(common) === sizeOf(inner);
}

function describeRequester({ namespace }: Requester): string {
  return namespace === undefined ? 'all namespaces' : `namespace ${namespace}`;
}

function refusal(reason: string, cause: string, cure: string): AddressResult {
  return { problem: { reason, cause, cure } };
}
