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

export type Allocation = { readonly address: Address } | { readonly fault: Problem };

export interface Asker {
  readonly network: NetworkKey;
  /** Absent for an address that all namespaces share. */
  readonly namespace?: string;
}

/** One CIDR, and all pools that list it. */
interface Block {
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
  readonly #blocks = new Map<NetworkKey, Block[]>();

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
  offers(asker: Asker, family: Family): boolean {
    return this.#automatic(asker, family).length > 0;
  }

  /** The first free address, which stays free until `take`. */
  pick(asker: Asker, family: Family): Allocation {
    const blocks = this.#automatic(asker, family);
    for (const band of ['upper', 'lower'] as const) {
      for (const block of blocks) {
        block.unsearched ??= bandsOf(block, this.#blocks.get(asker.network) ?? []);
        const address = this.#firstFree(block.unsearched[band]);
        if (address) return { address };
      }
    }
    const where = `on ${asker.network} that is open to ${audience(asker)}`;
    if (blocks.length > 0)
      return refusal(
        'PoolExhausted',
        `Every ${family} pool ${where} is full`,
        'Free an address, or add a pool',
      );
    const cause = `There is no Ready ${family} pool with allocation Auto ${where}`;
    const cure = 'Have an administrator add one or mend it, or ask for an address of a Manual pool';
    return { fault: { reason: 'NoAddressPool', cause, cure, mayBeTransient: true } };
  }

  request(asker: Asker, address: Address): Allocation {
    const [block] = (this.#blocks.get(asker.network) ?? [])
      .filter(({ subnet }) => contains(subnet, address))
      .sort((a, b) => (sizeOf(a.subnet) < sizeOf(b.subnet) ? -1 : 1));
    const text = formatAddress(address);
    const barred = (problem: string): Allocation => ({
      fault: {
        reason: 'AddressNotAllowed',
        cause: `${text} ${problem}`,
        cure: 'Ask for an address of a Ready pool that is open to the namespace',
        mayBeTransient: true,
      },
    });
    if (!block) return barred(`is in no pool on ${asker.network}`);
    if (!contains(hostsOf(block.subnet), address))
      return barred('is the network or broadcast address of its pool');
    const open = block.pools.filter((pool) => this.#isOpen(pool, asker));
    if (open.length === 0) return barred(`is in a pool that is closed to ${audience(asker)}`);
    if (open.every((pool) => pool.fault)) return barred("is in a pool that isn't Ready");
    if (block.pools.some(({ object }) => object.spec.allocation === 'Drain'))
      return barred('is in a pool that is being drained');
    if (!this.taken.has(address)) return { address };
    return refusal('AddressTaken', `${text} is in use`, 'Ask for another, or wait until it is given up');
  }

  #automatic(asker: Asker, family: Family): Block[] {
    return (this.#blocks.get(asker.network) ?? []).filter(
      ({ subnet, pools }) =>
        subnet.family === family &&
        pools.every(({ object }) => object.spec.allocation === 'Auto') &&
        pools.some((pool) => !pool.fault && this.#isOpen(pool, asker)),
    );
  }

  #isOpen({ object }: Pool, { namespace }: Asker): boolean {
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
function bandsOf({ subnet }: Block, all: readonly Block[]): NonNullable<Block['unsearched']> {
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

function audience({ namespace }: Asker): string {
  return namespace === undefined ? 'all namespaces' : `namespace ${namespace}`;
}

function refusal(reason: string, cause: string, cure: string): Allocation {
  return { fault: { reason, cause, cure } };
}
