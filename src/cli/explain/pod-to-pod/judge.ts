/** A connection from one pod to another's own addresses, on each network that they share. Pure. */
import type { PodLink } from '../../../diagnosis/objects/pod-links';
import { keyOf } from '../../../kube/objects';
import { Annotation } from '../../../model/api/names';
import { FAMILIES, ofFamily } from '../../../model/net/address';
import type { Problem } from '../../../model/problem';
import { check, type CheckResult, error, unchecked } from '../../check';
import { duplicatesOf } from '../../cluster/addresses';
import { backendOf, type ClusterFacts } from '../../cluster/facts';
import type { PodFacts } from '../../cluster/pods';
import { policiesMatching, policyWarnings } from '../../cluster/policies';
import { some } from '../../output/words';
import { groupDoubts, verifyAddress } from '../link-problems';
import { outcomeOf, type StepsOutcome } from '../outcome';
import type { PodConnection } from '../policy/judge';
import { portsOfPod } from '../policy/ports';
import { checkPolicies, type ConnectionReport } from '../policy/step';
import { addressesStep } from '../steps/addresses';

export interface PodToPodRequest {
  readonly client: PodFacts;
  readonly pod: PodFacts;
  /** A number or a name, perhaps with a protocol, as in `53/udp`. */
  readonly port?: string;
}

export interface PodToPodExplanation extends StepsOutcome {
  readonly pod: string;
  readonly client: string;
  readonly connections: readonly ConnectionReport[];
}

export function explainPodToPod(request: PodToPodRequest, facts: ClusterFacts): PodToPodExplanation {
  const { client, pod } = request;
  const routes = routesOf(request, facts);
  const ports = portsOfPod(pod, request.port);
  const policies = checkPolicies(
    'Policies',
    facts,
    routes.flatMap((route) => (ports.length > 0 ? ports.map((port) => ({ ...route, port })) : route)),
  );
  const onNetwork = (): CheckResult[] => [
    checkPodPort(request),
    checkEnds(facts, routes),
    checkEndLinks(facts, routes),
    withUnusedPolicies(policies.step, request, facts),
  ];
  const what = "listeners, the pods' own firewalls and routes, and the network between them";
  const outcome = outcomeOf(
    [checkSharedNetwork(request, facts, routes), ...(routes.length > 0 ? onNetwork() : [])],
    [check('Packets', undefined, unchecked(what, 'explain sends no packet'))],
  );
  const isReached = outcome.steps.some(({ name }) => name === 'Policies');
  return {
    pod: keyOf(pod),
    client: keyOf(client),
    ...outcome,
    connections: isReached ? policies.connections : [],
  };
}

function linksOfPod(facts: ClusterFacts, pod: PodFacts): readonly PodLink[] {
  return backendOf(facts, pod)?.links ?? [];
}

/** One for each of the destination's links and families. */
function routesOf({ client, pod }: PodToPodRequest, facts: ClusterFacts): PodConnection[] {
  const { networks } = facts;
  return linksOfPod(facts, pod).flatMap(({ attachment, addresses }) => {
    const own = linksOfPod(facts, client)
      .filter((link) => networks.keyOf(link.attachment) === networks.keyOf(attachment))
      .flatMap((link) => link.addresses);
    return FAMILIES.flatMap((family) => {
      const from = { name: keyOf(client), pod: client, address: ofFamily(own, family) };
      const to = { name: keyOf(pod), pod, address: ofFamily(addresses, family) };
      return from.address && to.address ? { attachment, from, to } : [];
    });
  });
}

function checkSharedNetwork(
  { client, pod }: PodToPodRequest,
  facts: ClusterFacts,
  routes: readonly PodConnection[],
): CheckResult {
  if (routes.length > 0)
    return check('Network', `both are on ${some([...new Set(routes.map(({ attachment }) => attachment))])}`);
  const attachmentsOf = (each: PodFacts): string[] => linksOfPod(facts, each).map((link) => link.attachment);
  const [own, others] = [attachmentsOf(client), attachmentsOf(pod)];
  if (!facts.podNetworks && own.length > 0 && others.some((each) => !own.includes(each))) {
    const what = `whether ${some(own)} is one network with ${some(others)}`;
    return check('Network', undefined, unchecked(what, 'you may not read PodNetworks'));
  }
  const where = (names: readonly string[]): string => some(names) || 'none';
  return check(
    'Network',
    'they share none',
    error(
      'NoSharedNetwork',
      `No secondary network has both pods with addresses of one family: ${keyOf(client)} is on ${where(own)}, and ${keyOf(pod)} on ${where(others)}`,
      `Have both ask for one network in the annotation ${Annotation.Networks}. If they do, run "byway explain pod/NAME" for each`,
    ),
  );
}

function checkPodPort({ pod, port }: PodToPodRequest): CheckResult {
  const ports = some(portsOfPod(pod, port).map((each) => `${each.port}/${each.protocol}`));
  if (ports) return check('Port', port === undefined ? `${ports}, as the pod declares` : ports);
  if (port === undefined) {
    const why = 'the pod declares none, and --port names none';
    return check('Port', undefined, unchecked("single ports, which a Service's visibility may close", why));
  }
  const names = some(pod.running?.namedPorts.map(({ name, protocol }) => `${name}/${protocol}`) ?? []);
  const cause = `The pod has no port ${port}${names && `, only ${names}`}`;
  return check('Port', `${port} is not one of the pod's`, error('WrongPort', cause, 'Give its number'));
}

function checkEnds(facts: ClusterFacts, routes: readonly PodConnection[]): CheckResult {
  const duplicates = routes
    .flatMap(({ from, to }) => [from, to])
    .flatMap(({ pod, address }) =>
      pod ? duplicatesOf(facts, pod).filter((use) => use.address === address) : [],
    );
  return addressesStep(facts, [...new Map(duplicates.map((use) => [use.address, use.problem])).values()]);
}

function checkEndLinks({ daemons }: ClusterFacts, routes: readonly PodConnection[]): CheckResult {
  const verified = routes
    .flatMap(({ from, to }) => [from, to])
    .flatMap(({ name, pod, address }) =>
      pod && address ? { name, ...verifyAddress(daemons, pod, address) } : [],
    );
  const problems = new Map<string, Problem>();
  for (const { problem } of verified) if (problem) problems.set(problem.cause, problem);
  const doubts = groupDoubts(
    verified.map(({ name, doubt }) => [name, doubt]),
    (names) => `the links of ${some(names)}`,
  );
  const summary =
    problems.size > 0 ? 'not in order' : doubts.length > 0 ? undefined : 'up, with these addresses';
  return check('Links', summary, ...problems.values(), ...doubts);
}

/** A policy that names no network, or a wrong one, may be why a connection is allowed or denied against expectation. */
function withUnusedPolicies(
  step: CheckResult,
  { client, pod }: PodToPodRequest,
  facts: ClusterFacts,
): CheckResult {
  const all = [client, pod].flatMap((each) => policiesMatching(facts, each));
  const problems = [...step.problems, ...all.flatMap((policy) => policyWarnings(facts, policy))];
  const distinct = new Map(problems.map((problem) => [problem.cause, problem]));
  return check(step.name, step.summary, ...distinct.values(), ...step.unchecked);
}
