/** The `policy` section: which connections each of a pod's secondary links lets through. Pure. */
import type { Address } from '../../model/net/address';
import { anyContains } from '../../model/net/address-range';
import { POD_POLICY_LIMITS } from '../../model/policy/limits';
import { addressesOn, MAX_LISTED_ADDRESSES } from '../links/identity';
import type { KernelLinks } from '../links/topology';
import { Memo } from '../memo';
import { closedFilter, type Filter, isSinglePort, type PeerSource, sourcesOf } from './filter';
import { type PeerGroup, peerKeyOf } from './peers';
import type { PodSelection } from './selection';
import type { NamespacePolicies, PolicyView } from './view';

/** All that stays the same while peers come and go. */
export interface PolicyRules {
  /** A new connection must pass each of its link's filters for its direction. */
  readonly links: readonly {
    readonly index: number;
    readonly filters: readonly Filter[];
    readonly addresses: readonly Address[];
  }[];
  /**
   * In a pod on several networks. Linux takes a packet for any of its addresses by any link, so one that comes by
   * another of these for a link's `addresses` must pass that link's filters too.
   */
  readonly allLinks?: readonly number[];
  /** Whether frames are filtered that the pod bridges to a guest. */
  readonly bridges: boolean;
}

/** Pods that have the same rules and peers share this very object. */
export interface PolicyPlan {
  readonly rules: PolicyRules;
  /** For each of `peerSourcesOf(rules)`. */
  readonly peers: readonly PeerGroup[];
  /** The `peerKeyOf` every group whose change may change the plan. */
  readonly dependsOn: ReadonlySet<string>;
  /** The limit that the pod is past. Its filters then allow nothing. */
  readonly excess?: keyof typeof POD_POLICY_LIMITS;
}

interface SharedRules {
  readonly rules: PolicyRules;
  readonly closed: PolicyRules;
  readonly dependsOn: ReadonlySet<string>;
  last?: { readonly peers: readonly PeerGroup[]; readonly plan: PolicyPlan };
}

const sharedRules = new Memo<NamespacePolicies, SharedRules>();
const ownRules = new Memo<KernelLinks, Memo<NamespacePolicies, SharedRules>>();
const sources = new Memo<PolicyRules, readonly PeerSource[]>();
const narrowed = new Memo<PeerSource, WeakMap<PeerGroup, PeerGroup>>();

/** Absent if there is nothing that the kernel can filter. */
export function planPolicy(selected: PodSelection, view: PolicyView): PolicyPlan | undefined {
  const { namespace, kernel, allLinks } = selected;
  const present = selected.links.flatMap(({ link, selection }) =>
    link && selection.filters.length > 0 ? { link, selection } : [],
  );
  if (present.length === 0 || view.support === 'none') return undefined;
  const key = [...new Set(present.map(({ link, selection }) => `${link.index} ${selection.key}`))].join();
  // Rules that have a pod's own addresses are kept only for as long as its links are.
  const known = allLinks ? ownRules.get(kernel, allLinks.join(), () => new Memo()) : sharedRules;
  const shared = known.get(namespace, key, () => {
    const links = [...new Set(present.map(({ link }) => link))].map((link) => ({
      index: link.index,
      filters: [...new Set(present.flatMap((each) => (each.link === link ? each.selection.filters : [])))],
      addresses: allLinks ? addressesOn(link, kernel).slice(0, MAX_LISTED_ADDRESSES) : [],
    }));
    const rules = { links, allLinks, bridges: view.support === 'bridges' };
    const closed = links.map((link) => ({ ...link, filters: link.filters.map(closedFilter) }));
    return {
      rules,
      closed: { ...rules, links: closed },
      dependsOn: new Set(peerSourcesOf(rules).map(peerKeyOf)),
    };
  });
  const { rules, closed, dependsOn, last } = shared;
  const peers = peerSourcesOf(rules).map((source) => groupOf(source, view));
  if (last && peers.every((group, at) => group === last.peers[at])) return last.plan;
  const excess = excessOf(rules, peers);
  const plan = excess ? { rules: closed, peers: [], dependsOn, excess } : { rules, peers, dependsOn };
  shared.last = { peers, plan };
  return plan;
}

/** Links on one network share theirs. */
export function filtersOf({ links }: PolicyRules): Filter[] {
  return [...new Set(links.flatMap(({ filters }) => filters))];
}

/** One that serves several ports is there once for each. */
export function peerSourcesOf(rules: PolicyRules): readonly PeerSource[] {
  return sources.get(rules, 0, () => filtersOf(rules).flatMap(sourcesOf));
}

function groupOf(source: PeerSource, view: PolicyView): PeerGroup {
  const [whole, { within }] = [view.peersOf(source), source];
  if (!within) return whole;
  const known = narrowed.get(source, 0, () => new WeakMap());
  const isWithin = (endpoint: string): boolean => anyContains(within, endpoint.slice(0, -4) as Address);
  const group = known.get(whole) ?? new Set([...whole].filter(isWithin));
  known.set(whole, group);
  return group;
}

function excessOf(rules: PolicyRules, peers: readonly PeerGroup[]): PolicyPlan['excess'] {
  const allowances = filtersOf(rules).flatMap((filter) => filter.allowances);
  const counts = {
    elements: peers.reduce((sum, { size }) => sum + size, 0),
    rules: allowances.reduce(
      (sum, { ports = [] }) => sum + 1 + ports.filter((port) => !isSinglePort(port)).length,
      0,
    ),
  };
  return (['rules', 'elements'] as const).find((each) => counts[each] > POD_POLICY_LIMITS[each]);
}
