import { encode } from '../../linux/netlink/writer';
import type { Netns } from '../../linux/netns';
import { writeSourceValidMark } from '../../linux/rtnetlink/links';
import { listRoutes, type Route, writeAddRoute, writeDeleteRoute } from '../../linux/rtnetlink/routes';
import {
  listMarkRules,
  type MarkRule,
  writeAddMarkRule,
  writeDeleteMarkRule,
} from '../../linux/rtnetlink/routing-rules';
import { type Family, familyOf, hostPrefix } from '../../model/net/address';
import { difference, type Difference, planChanges, vipsOf } from '../difference';
import { addDigests, type Digest, digestOfAll, EMPTY_DIGEST } from '../digest';
import type { Uplink } from '../links/uplink';
import { ListMemo } from '../list-memo';
import {
  isOurTable,
  MARK_MASK,
  markOf,
  POLICY_PRIORITY,
  ROUTE_METRIC,
  ROUTE_PROTOCOL,
  routingTableOf,
} from '../marks';
import { Memo } from '../memo';
import { type NetworkPlan, plansOf, type Section } from '../section';
import type { ServiceAddress } from '../services/service';
import { vipAt } from '../services/vip-index';
import { isRetired, retiredRoutesFor } from './retired-routes';
import { matchVipRoutes, vipRoute, writeVipRoutes } from './vip-routes';

const ALREADY_SO = ['EEXIST', 'ESRCH', 'ENOENT'];

/** Takes one section's routes from what it was to what it is. `others` are the pod's other sections. */
export function updateRoutes(
  netns: Netns,
  before: Section,
  wanted: Section,
  others: readonly Section[],
): void {
  const changes = planChanges(before.plans, wanted.plans).map((change) => ({
    ...change,
    vips: difference(vipsOf(change.before), vipsOf(change.after)),
  }));
  // Two plans may have the very same route for a Service that moves between them.
  const leaving = new Set<string>();
  for (const { vips } of changes) for (const { address } of vips.removed) leaving.add(address);
  const hasMove = changes.some(({ vips }) => vips.added.some(({ address }) => leaving.has(address)));
  if (hasMove || changes.some((change) => change.before?.uplink !== change.after?.uplink))
    replaceRoutes(netns, wanted, others);
  else for (const { plan, vips } of changes) updateVipRoutes(netns, plan, vips);
}

function updateVipRoutes(netns: Netns, plan: NetworkPlan, { added, removed }: Difference): void {
  if (added.length + removed.length === 0 || !isRouted(plan)) return;
  const surplus = removed.map((vip) => vipRoute(plan, vip));
  const needsRetired = !plan.role && removed.some(({ outside }) => outside ?? plan.uplink.lacksDefault);
  const retired = needsRetired ? retiredRoutesFor(surplus, listRoutes(netns)) : [];
  const requests = encode((writer) => {
    for (const route of retired) writeAddRoute(writer, route);
    for (const route of surplus) writeDeleteRoute(writer, route);
    writeVipRoutes(writer, plan, added);
  });
  netns.route.execute('change routes', requests, ALREADY_SO);
}

/**
 * Makes Byway's routes and policy rules those of one section, whatever is there, and leaves those of the `others`
 * alone. Says whether any differed.
 */
export function replaceRoutes(
  netns: Netns,
  wanted: Section,
  others: readonly Section[],
  routesInKernel?: readonly Route[],
): boolean {
  if (wanted.name === 'policy') return false;
  const present = routesInKernel ?? listRoutes(netns);
  const plans = wanted.plans.filter(isRouted);
  const otherPlans = plansOf(others);
  const isFree = (family: Family, table: number): boolean =>
    isOurTable(table)
      ? !otherPlans.some((plan) => plan.family === family && routingTableOf(plan.slot) === table)
      : wanted.name !== 'return-paths';
  const clientLinks = plans.flatMap(({ role, uplink }) =>
    role ? [] : uplink.links.map(({ index }) => index),
  );
  const isClients = ({ linkIndex }: Route): boolean => clientLinks.includes(linkIndex);
  let unmatched = present
    .filter((route) => isOurs(route) && isFree(familyOf(route.destination.address), route.table))
    .filter((route) => !(isRetired(route) && isClients(route)));
  const vips = plans.map((plan) => {
    const { missing, rest } = matchVipRoutes(plan, unmatched);
    unmatched = rest;
    return { plan, missing };
  });
  const routes = compare(unmatched, plans.flatMap(tableRoutes), routeText);
  const markRules = listMarkRules(netns).filter((rule) => isOurs(rule) && isFree(rule.family, rule.table));
  const rules = compare(markRules, plans.map(markRule), ruleText);
  const gone = routes.surplus.filter(
    (route) => isClients(route) && !plans.some(({ vips }) => vipAt(vips, route.destination.address)),
  );
  const requests = encode((writer) => {
    for (const route of retiredRoutesFor(gone, present)) writeAddRoute(writer, route);
    for (const route of routes.surplus) writeDeleteRoute(writer, route);
    for (const route of routes.missing) writeAddRoute(writer, route);
    for (const { plan, missing } of vips) writeVipRoutes(writer, plan, missing);
    for (const rule of rules.surplus) writeDeleteMarkRule(writer, rule);
    for (const rule of rules.missing) writeAddMarkRule(writer, rule);
    if (writer.length === 0) return;
    // Under strict rp_filter a reply from another subnet is checked against our table, found by its mark.
    const links = plans.flatMap(({ family, uplink }) => (family === 'IPv4' ? uplink.links : []));
    for (const { index } of links) writeSourceValidMark(writer, index);
  });
  if (requests.length > 0) netns.route.execute('set routes', requests, ALREADY_SO);
  return requests.length > 0;
}

const vipDigests = new ListMemo<ServiceAddress, Digest>();
const tableDigests = new Memo<Uplink, Digest>();

/** Once they are applied, the digests of a pod's sections add up to what `readRoutesDigest` gives. */
export function routesDigestOf(section: Section): Digest {
  let digest = EMPTY_DIGEST;
  for (const plan of section.plans) {
    if (!isRouted(plan)) continue;
    const vips = vipDigests.get(
      plan.vips,
      0,
      () => digestOfAll(plan.vips.map(({ address }) => address)),
      (earlier, replacements) =>
        replacements.every(([a, b]) => a.address === b.address) ? earlier : undefined,
    );
    const table = tableDigests.get(plan.uplink, plan.slot, () =>
      digestOfAll([ruleText(markRule(plan)), ...tableRoutes(plan).map(routeText)]),
    );
    digest = addDigests(digest, addDigests(vips, table));
  }
  return digest;
}

/** A VIP's route counts in any table, since a later plugin such as `sbr` may have moved it. */
export function readRoutesDigest(netns: Netns): Digest {
  const routes = listRoutes(netns).filter((route) => isOurs(route) && !isRetired(route));
  const toVips = routes.filter(({ table }) => !isOurTable(table));
  // Two networks' Services may share an outside address, which then has a route by each.
  const distinct = new Map(
    toVips.map(({ destination: { address }, linkIndex }) => [`${address} ${linkIndex}`, address]),
  );
  return digestOfAll([
    ...distinct.values(),
    ...new Set(routes.filter(({ table }) => isOurTable(table)).map(routeText)),
    ...listMarkRules(netns).filter(isOurs).map(ruleText),
  ]);
}

function isRouted({ uplink }: NetworkPlan): boolean {
  return uplink.links.length > 0;
}

function isOurs({ protocol }: Route | MarkRule): boolean {
  return protocol === ROUTE_PROTOCOL;
}

/** The kernel routes a packet again after DNAT. These keep it on the network wherever the backend is. */
function tableRoutes({ slot, uplink }: NetworkPlan): Route[] {
  // A VRF's addresses aren't in the local table, and its own is consulted after ours.
  const own = (uplink.vrf ? uplink.links.slice(0, 1) : []).flatMap(({ index }) =>
    uplink.sources.map((address) => ({
      destination: hostPrefix(address),
      linkIndex: index,
      isLocal: true as const,
    })),
  );
  return [...own, ...uplink.nextHops].map((hop) => ({
    ...hop,
    table: routingTableOf(slot),
    protocol: ROUTE_PROTOCOL,
    metric: ROUTE_METRIC,
  }));
}

function markRule({ family, slot }: NetworkPlan): MarkRule {
  return {
    family,
    protocol: ROUTE_PROTOCOL,
    priority: POLICY_PRIORITY,
    mark: markOf(slot),
    mask: MARK_MASK,
    table: routingTableOf(slot),
  };
}

function routeText({ table, destination, linkIndex, metric, gateway, source }: Route): string {
  return `${table} ${destination.address}/${destination.length} ${linkIndex} ${metric} ${gateway ?? ''} ${source ?? ''}`;
}

function ruleText({ family, priority, mark, mask, table }: MarkRule): string {
  return `${family} ${priority} ${mark}/${mask} ${table}`;
}

export function compare<T>(
  present: readonly T[],
  wanted: readonly T[],
  textOf: (item: T) => string,
): { missing: readonly T[]; surplus: readonly T[] } {
  const unmatched = new Map(present.map((item) => [textOf(item), item]));
  const missing = wanted.filter((item) => !unmatched.delete(textOf(item)));
  return { missing, surplus: [...unmatched.values()] };
}
