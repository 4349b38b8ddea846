/** The elements of the sets that follow the peers. A change costs only the peers that came or went. */
import { Memo } from '../../memo';
import type { PeerSource } from '../../policy/filter';
import type { PeerGroup } from '../../policy/peers';
import { peerSourcesOf, type PolicyPlan, type PolicyRules } from '../../policy/plan';
import type { PeerSet } from './filter-rules';
import { policyTablesOf } from './tables';

export interface SetChange {
  readonly set: PeerSet;
  readonly added: readonly string[];
  readonly removed: readonly string[];
}

const positions = new Memo<PolicyRules, ReadonlyMap<PeerSource, number>>();
const differences = new Memo<PeerGroup, WeakMap<PeerGroup, readonly string[]>>();
const NO_PEERS: PeerGroup = new Set();

/** One for each set. `before` are the peers of a plan with equal rules; absent, every element is added. */
export function setChanges(
  before: PolicyPlan['peers'] | undefined,
  { rules, peers }: PolicyPlan,
): SetChange[] {
  const position = positions.get(
    rules,
    0,
    () => new Map(peerSourcesOf(rules).map((source, at) => [source, at])),
  );
  return policyTablesOf(rules).peerSets.map((set) => {
    const [added, removed]: [string[], string[]] = [[], []];
    for (const [suffix, sources] of set.sources) {
      const groupsIn = (all: readonly PeerGroup[]): PeerGroup[] =>
        sources.map((source) => all[position.get(source) ?? -1] ?? NO_PEERS);
      const [old, next] = [before && groupsIn(before), groupsIn(peers)];
      const members = next.flatMap((group, at) =>
        old ? difference(old[at] ?? NO_PEERS, group) : [...group],
      );
      for (const member of new Set(members)) {
        if (member.length !== set.digits) continue;
        const was = old?.some((group) => group.has(member)) ?? false;
        const is = !old || next.some((group) => group.has(member));
        if (was !== is) (is ? added : removed).push(member + suffix);
      }
    }
    return { set, added, removed };
  });
}

/** The members that only one of the two has. */
function difference(before: PeerGroup, after: PeerGroup): readonly string[] {
  if (before === after) return [];
  const known = differences.get(after, 0, () => new WeakMap());
  const onlyIn = (one: PeerGroup, other: PeerGroup): string[] => [...one].filter((each) => !other.has(each));
  const members = known.get(before) ?? [...onlyIn(before, after), ...onlyIn(after, before)];
  known.set(before, members);
  return members;
}
