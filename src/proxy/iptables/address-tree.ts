import { type Address, formatPrefix } from '../../model/net/address';
import { hashedName, IptablesChain, type IptablesTable } from './chain';

/** The rules for one address. */
export interface Leaf {
  readonly address: Address;
  readonly rules: readonly string[];
}

const MAX_LEAVES = 16;
/** nf_tables refuses calls more than 16 deep, and tenants choose addresses. */
const MAX_DEPTH = 8;

/**
 * Chains that find an address's rules one hex digit at a time, so that a packet meets tens of rules
 * where there are thousands. Their shape depends on the addresses alone. The leaves are sorted.
 */
export function tree(table: IptablesTable, root: string, leaves: readonly Leaf[]): IptablesChain[] {
  const chains: IptablesChain[] = [];
  const grow = (name: string, members: readonly Leaf[], depth: number): void => {
    const isFlat = members.length <= MAX_LEAVES || depth === MAX_DEPTH;
    const rules = isFlat
      ? members.flatMap((leaf) => leaf.rules)
      : [...branches(members)].flatMap(([digits, group]) => {
          const [{ address, rules: only }] = group;
          if (group.length === 1) return only;
          const branch = hashedName('TO', `${root} ${digits}`);
          grow(branch, group, depth + 1);
          const prefix = {
            address: digits.padEnd(address.length, '0') as Address,
            length: digits.length * 4,
          };
          return `-d ${formatPrefix(prefix)} -g ${branch}`;
        });
    chains.push(new IptablesChain(table, name, rules));
  };
  grow(root, leaves, 0);
  return chains;
}

/** Groups addresses by all their digits up to the first in which any differ. */
function branches(leaves: readonly Leaf[]): Map<string, [Leaf, ...Leaf[]]> {
  const [first, last] = [leaves[0]?.address ?? '', leaves.at(-1)?.address ?? ''];
  let shared = 0;
  while (shared < first.length && first[shared] === last[shared]) shared++;
  const groups = new Map<string, [Leaf, ...Leaf[]]>();
  for (const leaf of leaves) {
    const digits = leaf.address.slice(0, shared + 1);
    if (!groups.get(digits)?.push(leaf)) groups.set(digits, [leaf]);
  }
  return groups;
}
