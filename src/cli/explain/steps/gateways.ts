/** What agents see in the gateways that answer at a Service's outside addresses. */
import {
  FAMILIES,
  formatAddress,
  ofFamily,
  parseAddresses,
  prefixContains,
  type Prefix,
} from '../../../model/net/address';
import type { BalancerMember } from '../../../model/api/balancer';
import { GATEWAY_NAMESPACE } from '../../../model/api/names';
import { readServiceSpec } from '../../../proxy/services/resolve';
import {
  check,
  error,
  isProblem,
  rated,
  unchecked,
  warning,
  type CheckResult,
  type Result,
} from '../../check';
import { duplicatesOf } from '../../cluster/addresses';
import { agentOn } from '../../cluster/daemons';
import { mayListPods } from '../../cluster/facts';
import { doubtOf, observe } from '../../cluster/pod-reports';
import { some } from '../../output/words';
import { asReported, receptionAt } from '../link-problems';
import type { WayIn } from './outside';
import { addressesOn, clientLinks, type Subject } from '../context';
import { answersFor } from '../../../diagnosis/exposure';

const SEE_GATEWAYS = `If that lasts, see "kubectl -n ${GATEWAY_NAMESPACE} describe pods"`;

export function checkGateways(subject: Subject, waysIn: readonly WayIn[]): CheckResult | undefined {
  const ways = outsideWays(waysIn);
  const found = ways.flatMap((way) => judgeWay(subject, way));
  const results = [...new Map(found.map((each) => [JSON.stringify(each), each])).values()];
  // A pod that connects to the ClusterIP needs no gateway.
  const problems = results.filter(isProblem).map((each) => rated('warning', each));
  if (ways.length === 0 || (subject.client && problems.length === 0)) return undefined;
  const active = ways.flatMap(({ balancer }) => balancer?.gateways.filter((each) => each.active) ?? []);
  const names = some([...new Set(active.map(({ pod, node = '' }) => `${pod} on ${node}`))]);
  const summary =
    results.length === 0 ? `${names} answers, and its link is up` : `${names || 'none'} is active`;
  return check('Gateway', subject.facts.balancers && summary, ...(subject.client ? problems : results));
}

export function checkOutsideRoute(subject: Subject, waysIn: readonly WayIn[]): CheckResult | undefined {
  const { client, service } = subject;
  const addresses = [...new Set(outsideWays(waysIn).flatMap((way) => way.addresses))];
  if (addresses.length === 0) return undefined;
  const ranges = readServiceSpec(service)?.sourceRanges;
  const way = `the way from ${client ? 'the client' : 'outside'} to ${some(addresses)} and back`;
  const results: Result[] = [unchecked(way, 'explain sends no packet')];
  if (ranges && client) results.push(...excludedClient(subject, addresses, ranges));
  else if (ranges)
    results.push(
      unchecked("whether the outside client is in the Service's source ranges", 'its address is unknown'),
    );
  return check('Outside route', undefined, ...results);
}

/** Only a warning, as the ranges don't apply at the ClusterIP. */
function excludedClient(subject: Subject, addresses: readonly string[], ranges: readonly Prefix[]): Result[] {
  const fronts = parseAddresses(addresses);
  const sources = parseAddresses(addressesOn(clientLinks(subject)));
  return FAMILIES.flatMap((family) => {
    const [front, source] = [ofFamily(fronts, family), ofFamily(sources, family)];
    if (!front || !source || ranges.some((range) => prefixContains(range, source))) return [];
    return warning(
      'ClientNotInSourceRanges',
      `The Service's loadBalancerSourceRanges exclude the client's address ${formatAddress(source)}, so it can't connect to ${formatAddress(front)}`,
      'Connect to the ClusterIP, or add a range that has the address',
    );
  });
}

function outsideWays(waysIn: readonly WayIn[]): WayIn[] {
  return waysIn.filter(({ type }) => type !== 'ClusterIP' && type !== 'Headless');
}

function judgeWay(subject: Subject, way: WayIn): Result[] {
  const { balancers } = subject.facts;
  if (!balancers) return [unchecked('the gateways', 'you may not list LoadBalancers')];
  const { status } = balancers.find(({ metadata }) => metadata.name === way.balancer?.name) ?? {};
  const active = status?.members?.find(({ name }) => name === status.active);
  if (!active) return [error('NoActiveGateway', `No gateway holds ${some(way.addresses)}`, SEE_GATEWAYS)];
  return [...judgePod(subject, active), ...judgeAnswers(subject, way, active)];
}

function judgePod({ facts }: Subject, { name, uid, addresses }: BalancerMember): Result[] {
  const what = `the link of gateway ${name}`;
  if (!mayListPods(facts, GATEWAY_NAMESPACE))
    return [unchecked(what, `you may not list the pods in namespace ${GATEWAY_NAMESPACE}`)];
  const pod = facts.pods.get(GATEWAY_NAMESPACE)?.find((each) => each.uid === uid);
  if (!pod)
    return [error('NoActiveGateway', `The active gateway ${name} is no longer running`, SEE_GATEWAYS)];
  const observation = observe(facts.daemons, pod);
  const unplanned = observation.report?.problem?.replace(/\.$/, '');
  const results: Result[] = parseAddresses(addresses).flatMap((address) => {
    const { fault, doubt } = receptionAt(facts.daemons, pod, address);
    return [...(fault ? [fault] : []), ...(doubt === undefined ? [] : [unchecked(what, doubt)])];
  });
  results.push(...duplicatesOf(facts, pod).map((use) => use.problem));
  if (unplanned === undefined) return results;
  const cause = `The rules of gateway ${name} are not as planned: ${unplanned}`;
  const cure = `Run "byway doctor" on ${pod.nodeName ?? ''}`;
  return [...results, asReported(observation, 'error', { reason: 'NotProgrammed', cause, cure })];
}

function judgeAnswers(
  { facts: { daemons }, cached }: Subject,
  { addresses }: WayIn,
  { name, uid, node = '' }: BalancerMember,
): Result[] {
  const doubt = doubtOf(daemons, node);
  if (!daemons || doubt !== undefined) return [unchecked(`whether gateway ${name} answers`, doubt ?? '')];
  const report = agentOn(daemons, node).gateways?.find((each) => each.uid === uid);
  const silent = addresses.filter((address) => !answersFor(report, address, cached.uid));
  if (silent.length === 0) return [];
  const cause = `The agent on ${node} doesn't report that gateway ${name} serves the Service at ${some(silent)}`;
  return [error('GatewayNotAnswering', cause, SEE_GATEWAYS)];
}
