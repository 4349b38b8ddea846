import { encode } from '../../linux/netlink/writer';
import type { Netns } from '../../linux/netns';
import { writeSourceValidMark } from '../../linux/rtnetlink/links';
import {
  listMarkRules,
  type MarkRule,
  writeAddMarkRule,
  writeDeleteMarkRule,
} from '../../linux/rtnetlink/routing-rules';
import { listRoutes, type Route, writeAddRoute, writeDeleteRoute } from '../../linux/rtnetlink/routes';
import { type Difference, difference, NO_VIPS } from '../difference';
import { addDigests, type Digest, digestOfAll, EMPTY_DIGEST } from '../digest';
import { vipAt } from '../services/vip-index';
import { vipRoute, matchVipRoutes, writeVipRoutes } from './vip-routes';
import {
  isOurTable,
  MARK_MASK,
  markOf,
  POLICY_PRIORITY,
  ROUTE_METRIC,
  ROUTE_PROTOCOL,
  tableOf,
} from '../marks';
import { Memo } from '../memo';
import { type Uplink, type NetworkPlan, type Plan, sameUplink } from '../services/plan';
import { isRetired, retiredRoutesFor } from './retired-routes';
import type { ServiceAddress } from '../services/service';

const ALREADY_SO = ['EEXIST', 'ESRCH', 'ENOENT'];

/** Takes the routes from one plan to another of the same layout. */
export function updateRoutes(netns: Netns, before: Plan, wanted: Plan): void {
  const steps = wanted.paths.map((path, index) => ({
    path,
    ...difference(before.paths[index]?.vips ?? NO_VIPS, path.vips),
  }));
  // Two paths may have the very same route for a Service that moves between them.
  const leaving = new Set(steps.flatMap(({ removed }) => removed.map(({ address }) => address)));
  const hasMove = steps.some(({ added }) => added.some(({ address }) => leaving.has(address)));
  if (hasMove || !sameUplink(before, wanted)) replaceRoutes(netns, wanted);
  else for (const step of steps) updateVipRoutes(netns, step.path, step);
}

function updateVipRoutes(netns: Netns, path: NetworkPlan, { added, removed }: Difference): void {
  if (added.length + removed.length === 0 || !isRouted(path)) return;
  const surplus = removed.map((vip) => vipRoute(path, vip));
  const needsRetired = !path.role && removed.some(({ outside }) => outside ?? path.uplink.lacksDefault);
  const retired = needsRetired ? retiredRoutesFor(surplus, listRoutes(netns)) : [];
  const requests = encode((writer) => {
    for (const route of retired) writeAddRoute(writer, route);
    for (const route of surplus) writeDeleteRoute(writer, route);
    writeVipRoutes(writer, path, added);
  });
  netns.route.execute('change routes', requests, ALREADY_SO);
}

/** Makes Byway's routes and policy rules those of the plan, whatever is there. Says whether any differed. */
export function replaceRoutes(
  netns: Netns,
  wanted: Plan,
  present: readonly Route[] = listRoutes(netns),
): boolean {
  const paths = wanted.paths.filter(isRouted);
  const clientLinks = paths.flatMap(({ role, uplink }) =>
    role ? [] : uplink.links.map(({ index }) => index),
  );
  const isClients = ({ linkIndex }: Route): boolean => clientLinks.includes(linkIndex);
  let others = present.filter((route) => isOurs(route) && !(isRetired(route) && isClients(route)));
  const vips = paths.map((path) => {
    const { missing, rest } = matchVipRoutes(path, others);
    others = rest;
    return { path, missing };
  });
  const routes = compare(others, paths.flatMap(steeringRoutes), routeFact);
  const rules = compare(listMarkRules(netns).filter(isOurs), paths.map(markRule), ruleFact);
  const gone = routes.surplus.filter(
    (route) => isClients(route) && !paths.some(({ vips }) => vipAt(vips, route.destination.address)),
  );
  const requests = encode((writer) => {
    for (const route of retiredRoutesFor(gone, present)) writeAddRoute(writer, route);
    for (const route of routes.surplus) writeDeleteRoute(writer, route);
    for (const route of routes.missing) writeAddRoute(writer, route);
    for (const { path, missing } of vips) writeVipRoutes(writer, path, missing);
    for (const rule of rules.surplus) writeDeleteMarkRule(writer, rule);
    for (const rule of rules.missing) writeAddMarkRule(writer, rule);
    if (writer.length === 0) return;
    // Under strict rp_filter a reply from another subnet is checked against our table, found by its mark.
    const links = paths.flatMap(({ family, uplink }) => (family === 'IPv4' ? uplink.links : []));
    for (const { index } of links) writeSourceValidMark(writer, index);
  });
  if (requests.length > 0) netns.route.execute('set routes', requests, ALREADY_SO);
  return requests.length > 0;
}

const vipDigests = new Memo<readonly ServiceAddress[], Digest>();
const steeringDigests = new Memo<Uplink, Digest>();

/** What `readRoutesDigest` gives once this plan is applied. */
export function routesDigestOf(plan: Plan): Digest {
  let digest = EMPTY_DIGEST;
  for (const path of plan.paths) {
    if (!isRouted(path)) continue;
    const vips = vipDigests.get(path.vips, 0, () => digestOfAll(path.vips.map(({ address }) => address)));
    const steering = steeringDigests.get(path.uplink, path.slot, () =>
      digestOfAll([ruleFact(markRule(path)), ...steeringRoutes(path).map(routeFact)]),
    );
    digest = addDigests(digest, addDigests(vips, steering));
  }
  return digest;
}

/** A VIP's route counts in any table, since a later plugin such as `sbr` may have moved it. */
export function readRoutesDigest(netns: Netns): Digest {
  const routes = listRoutes(netns).filter((route) => isOurs(route) && !isRetired(route));
  return digestOfAll([
    ...new Set(
      routes.map((route) => (isOurTable(route.table) ? routeFact(route) : route.destination.address)),
    ),
    ...listMarkRules(netns).filter(isOurs).map(ruleFact),
  ]);
}

function isRouted({ uplink }: NetworkPlan): boolean {
  return uplink.links.length > 0;
}

function isOurs({ protocol }: Route | MarkRule): boolean {
  return protocol === ROUTE_PROTOCOL;
}

/** The kernel routes a packet again after DNAT. These keep it on the network wherever the backend is. */
function steeringRoutes({ slot, uplink }: NetworkPlan): Route[] {
  return uplink.nextHops.map((hop) => ({
    ...hop,
    table: tableOf(slot),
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
    table: tableOf(slot),
  };
}

function routeFact({ table, destination, linkIndex, metric, gateway, source }: Route): string {
  return `${table} ${destination.address}/${destination.length} ${linkIndex} ${metric} ${gateway ?? ''} ${source ?? ''}`;
}

function ruleFact({ family, priority, mark, mask, table }: MarkRule): string {
  return `${family} ${priority} ${mark}/${mask} ${table}`;
}

function compare<T>(
  present: readonly T[],
  wanted: readonly T[],
  fact: (item: T) => string,
): { missing: readonly T[]; surplus: readonly T[] } {
  const unmatched = new Map(present.map((item) => [fact(item), item]));
  const missing = wanted.filter((item) => !unmatched.delete(fact(item)));
  return { missing, surplus: [...unmatched.values()] };
}
