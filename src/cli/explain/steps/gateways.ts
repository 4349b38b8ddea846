/** What agents see in the gateways that answer at a Service's outside addresses. */
import {
  FAMILIES,
  formatAddress,
  ofFamily,
  parseAddresses,
  prefixContains,
  type Prefix,
} from '../../../model/net/address';
import { activeMembers, type BalancerMember } from '../../../model/api/balancer';
import { GATEWAY_NAMESPACE } from '../../../model/api/names';
import { readServiceSpec } from '../../../proxy/services/resolve';
import {
  check,
  error,
  isProblem,
  withSeverity,
  unchecked,
  warning,
  type CheckResult,
  type ProblemOrUnchecked,
} from '../../check';
import { duplicatesOf } from '../../cluster/addresses';
import { agentOn } from '../../cluster/daemons';
import { mayListPods } from '../../cluster/facts';
import { doubtOf, observe } from '../../cluster/pod-reports';
import { some } from '../../output/words';
import { asReported, verifyAddress } from '../link-problems';
import type { PortalReport } from './outside';
import { addressesOn, clientLinks, type ExplainContext } from '../context';
import { answersFor, getsTrafficFor } from '../../../diagnosis/exposure';

const SEE_GATEWAYS = `If that lasts, see "kubectl -n ${GATEWAY_NAMESPACE} describe pods"`;

export function checkGateways(
  context: ExplainContext,
  waysIn: readonly PortalReport[],
): CheckResult | undefined {
  const portals = outsidePortals(waysIn);
  const found = portals.flatMap((portal) => judgePortal(context, portal));
  const results = [...new Map(found.map((each) => [JSON.stringify(each), each])).values()];
  // A pod that connects to the ClusterIP needs no gateway.
  const problems = results.filter(isProblem).map((each) => withSeverity('warning', each));
  if (portals.length === 0 || (context.client && problems.length === 0)) return undefined;
  const active = portals.flatMap(({ balancer }) => balancer?.gateways.filter((each) => each.active) ?? []);
  const all = [...new Set(active.map(({ pod, node = '' }) => `${pod} on ${node}`))];
  const [answer, are] =
    all.length > 1 ? ['answer, and their links are up', 'are'] : ['answers, and its link is up', 'is'];
  const summary = results.length === 0 ? `${some(all)} ${answer}` : `${some(all) || 'none'} ${are} active`;
  return check('Gateway', context.facts.balancers && summary, ...(context.client ? problems : results));
}

export function checkOutsideRoute(
  context: ExplainContext,
  waysIn: readonly PortalReport[],
): CheckResult | undefined {
  const { client, service } = context;
  const addresses = [...new Set(outsidePortals(waysIn).flatMap((portal) => portal.addresses))];
  if (addresses.length === 0) return undefined;
  const ranges = readServiceSpec(service)?.sourceRanges;
  const route = `the way from ${client ? 'the client' : 'outside'} to ${some(addresses)} and back`;
  const results: ProblemOrUnchecked[] = [unchecked(route, 'explain sends no packet')];
  if (ranges && client) results.push(...excludedClient(context, addresses, ranges));
  else if (ranges)
    results.push(
      unchecked("whether the outside client is in the Service's source ranges", 'its address is unknown'),
    );
  return check('Outside route', undefined, ...results);
}

/** Only a warning, as the ranges don't apply at the ClusterIP. */
function excludedClient(
  context: ExplainContext,
  addresses: readonly string[],
  ranges: readonly Prefix[],
): ProblemOrUnchecked[] {
  const vips = parseAddresses(addresses);
  const sources = parseAddresses(addressesOn(clientLinks(context)));
  return FAMILIES.flatMap((family) => {
    const [vip, source] = [ofFamily(vips, family), ofFamily(sources, family)];
    if (!vip || !source || ranges.some((range) => prefixContains(range, source))) return [];
    return warning(
      'ClientNotInSourceRanges',
      `The Service's loadBalancerSourceRanges exclude the client's address ${formatAddress(source)}, so it can't connect to ${formatAddress(vip)}`,
      'Connect to the ClusterIP, or add a range that has the address',
    );
  });
}

export function outsidePortals(waysIn: readonly PortalReport[]): PortalReport[] {
  return waysIn.filter(({ type }) => type !== 'ClusterIP' && type !== 'Headless');
}

function judgePortal(context: ExplainContext, portal: PortalReport): ProblemOrUnchecked[] {
  const { balancers } = context.facts;
  if (!balancers) return [unchecked('the gateways', 'you may not list LoadBalancers')];
  const { status } = balancers.find(({ metadata }) => metadata.name === portal.balancer?.name) ?? {};
  const active = activeMembers(status ?? {});
  const unserved = portal.addresses.filter(
    (address) => !active.some((member) => getsTrafficFor(member, address)),
  );
  if (unserved.length > 0)
    return [error('NoActiveGateway', `No gateway answers for ${some(unserved)}`, SEE_GATEWAYS)];
  return active.flatMap((member) => [...judgePod(context, member), ...judgeAnswers(context, portal, member)]);
}

function judgePod({ facts }: ExplainContext, { name, uid, addresses }: BalancerMember): ProblemOrUnchecked[] {
  const what = `the link of gateway ${name}`;
  if (!mayListPods(facts, GATEWAY_NAMESPACE))
    return [unchecked(what, `you may not list the pods in namespace ${GATEWAY_NAMESPACE}`)];
  const pod = facts.pods.get(GATEWAY_NAMESPACE)?.find((each) => each.uid === uid);
  if (!pod)
    return [error('NoActiveGateway', `The active gateway ${name} is no longer running`, SEE_GATEWAYS)];
  const observation = observe(facts.daemons, pod);
  const unplanned = observation.report?.problem?.replace(/\.$/, '');
  const results: ProblemOrUnchecked[] = parseAddresses(addresses).flatMap((address) => {
    const { problem, doubt } = verifyAddress(facts.daemons, pod, address);
    return [...(problem ? [problem] : []), ...(doubt === undefined ? [] : [unchecked(what, doubt)])];
  });
  results.push(...duplicatesOf(facts, pod).map((use) => use.problem));
  if (unplanned === undefined) return results;
  const cause = `The rules of gateway ${name} are not as planned: ${unplanned}`;
  const cure = `Run "byway doctor --node ${pod.nodeName ?? ''}"`;
  return [...results, asReported(observation, error('NotProgrammed', cause, cure))];
}

function judgeAnswers(
  { facts: { daemons }, info }: ExplainContext,
  { addresses }: PortalReport,
  member: BalancerMember,
): ProblemOrUnchecked[] {
  const { name, uid, node = '' } = member;
  const doubt = doubtOf(daemons, node);
  if (!daemons || doubt !== undefined) return [unchecked(`whether gateway ${name} answers`, doubt ?? '')];
  const report = agentOn(daemons, node).gateways?.find((each) => each.uid === uid);
  const silent = addresses.filter(
    (address) => getsTrafficFor(member, address) && !answersFor(report, address, info.uid),
  );
  if (silent.length === 0) return [];
  const cause = `The agent on ${node} doesn't report that gateway ${name} serves the Service at ${some(silent)}`;
  return [error('GatewayNotAnswering', cause, SEE_GATEWAYS)];
}
