/** Sorts a namespace's Ingresses by the proxies that are to serve them. */
import type { IngressClassInfo, IngressInfo } from '../../diagnosis/ingress/objects';
import { ingressClassOf, placeIngress, type ProxyGroup } from '../../diagnosis/ingress/placement';
import type { Problem } from '../../model/problem';
import { oldestFirst } from '../../model/oldest-first';

export interface GroupingInput {
  readonly ingresses: Iterable<IngressInfo>;
  readonly classes: readonly IngressClassInfo[];
  readonly classOfClaim: (name: string) => string | undefined;
  /** The proxies that serve the Ingress now. */
  readonly presentGroupOf: (ingress: IngressInfo) => ProxyGroup | undefined;
}

export interface Grouping {
  /** By the group's name. Its Ingresses are oldest first. */
  readonly groups: ReadonlyMap<
    string,
    { readonly group: ProxyGroup; readonly ingresses: readonly IngressInfo[] }
  >;
  /** Has an entry for each Ingress of Byway's classes. */
  readonly problems: Map<IngressInfo, Problem[]>;
}

/** An Ingress that can't go where it asks stays where it is, so that a typo costs no address. */
export function groupIngresses({
  ingresses,
  classes,
  classOfClaim,
  presentGroupOf,
}: GroupingInput): Grouping {
  const groups = new Map<string, { group: ProxyGroup; ingresses: IngressInfo[] }>();
  const problems = new Map<IngressInfo, Problem[]>();
  for (const ingress of oldestFirst(ingresses)) {
    const ofClass = ingress.deleting ? undefined : ingressClassOf(ingress, classes);
    if (!ofClass) continue;
    const placement = placeIngress(ingress, ofClass, classOfClaim);
    problems.set(ingress, [...ingress.keyProblems, ...('problems' in placement ? placement.problems : [])]);
    const group = 'group' in placement ? placement.group : presentGroupOf(ingress);
    if (!group) continue;
    const members = groups.get(group.name) ?? { group, ingresses: [] };
    groups.set(group.name, members);
    members.ingresses.push(ingress);
  }
  return { groups, problems };
}
