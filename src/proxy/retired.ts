/** What a pod keeps for the sake of connections that outlive their Service, their network or their gateway. */
import { findFlows } from '../linux/conntrack';
import type { Netns } from '../linux/netns';
import { type Address, type Family, familyOf } from '../model/address';
import { keepingLayout } from './balancing/plan';
import { returnPath } from './balancing/return-paths';
import { NO_FRONTS } from './difference';
import { isOurMark, slotOfMark } from './identifiers';
import type { Egress, Path, Plan } from './plan';
import { assignSlots, type HeldSlot } from './slots';

/** Settles the slots of the wanted paths, and adds a retired path for each other slot that is held. Pure. */
export function withRetiredPaths(
  wanted: readonly Path[],
  held: readonly HeldSlot[],
  egressBy: (interfaces: readonly string[], family: Family) => Egress,
  previous?: Plan,
): Plan {
  const { paths, retired } = assignSlots(wanted, held);
  for (const { family, slot, interfaces, gateway } of retired) {
    const egress = egressBy(interfaces, family);
    const path = gateway
      ? returnPath(slot, { kind: 'return', ...gateway }, egress, egress.links[0])
      : { family, slot, egress, fronts: NO_FRONTS };
    paths.push({ ...path, interfaces, retired: true });
  }
  paths.sort((a, b) => (a.family === b.family ? a.slot - b.slot : a.family < b.family ? -1 : 1));
  return keepingLayout(paths, previous);
}

/** What a namespace's open connections still use. */
export interface Usage {
  readonly hasPath: (path: Path) => boolean;
  /** The addresses that they were made to. */
  readonly addresses: ReadonlySet<Address>;
}

export async function readUsage(netns: Netns): Promise<Usage> {
  const [slots, addresses] = [new Set<string>(), new Set<Address>()];
  await findFlows(netns, ({ mark, address, hasEnded }) => {
    if (!isOurMark(mark) || hasEnded) return undefined;
    slots.add(`${familyOf(address)} ${slotOfMark(mark)}`);
    addresses.add(address);
    return undefined;
  });
  return { hasPath: ({ family, slot }) => slots.has(`${family} ${slot}`), addresses };
}
