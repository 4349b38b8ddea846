/** The steps of a Service with a selector: from the pods that it picks to those that can take a connection. */
import { deadLinks, missingFamilies, podFaults } from '../../../diagnosis/service-problems';
import type { DesiredEndpoint } from '../../../diagnosis/desired-endpoints';
import { Annotation } from '../../../model/api/names';
import type { Requirement, Selector } from '../../../model/selector';
import { check, error, rated, warning, type CheckResult } from '../../check';
import { agentOn, agentProblems } from '../../cluster/daemons';
import { likelyMeant } from '../../cluster/names';
import { deadLink, observe } from '../../cluster/pod-reports';
import { count, some } from '../../output/words';
import { podWarnings } from '../pod-warnings';
import { askedPorts } from './service';
import { asksForNetwork, onNetwork, type Subject } from '../context';
import type { Problem } from '../../../model/problem';

export function checkSelector(subject: Subject): CheckResult | undefined {
  const { intent, selected, cached } = subject;
  if (!('selector' in intent.backends)) return undefined;
  const { selector, from } = intent.backends;
  const text = selector.map(describeRequirement).join(',');
  if (selected.length > 0) return check('Selector', `${text} picks ${count(selected.length, 'pod')}`);
  const field = from === 'spec' ? 'spec.selector' : `the annotation ${Annotation.Selector}`;
  const meant = meantLabel(subject, selector);
  return check(
    'Selector',
    `${text} matches no pod`,
    error(
      'NoPodsSelected',
      `No pod in namespace ${cached.namespace} has the labels that the selector asks for`,
      `${meant ? `Did you mean ${meant}? ` : ''}Correct ${field}, or start the pods`,
    ),
  );
}

function describeRequirement({ key, operator, values }: Requirement): string {
  if (operator === 'Exists' || operator === 'DoesNotExist')
    return `${operator === 'Exists' ? '' : '!'}${key}`;
  if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values.join()}`;
  return `${key} ${operator.toLowerCase()} (${values.join()})`;
}

function meantLabel({ facts, cached }: Subject, selector: Selector): string | undefined {
  const pods = facts.pods.get(cached.namespace) ?? [];
  const present = new Set(pods.flatMap(({ labels }) => Object.entries(labels).map((pair) => pair.join('='))));
  const wanted = selector.flatMap(({ key, operator, values }) =>
    operator === 'In' ? values.map((value) => `${key}=${value}`) : [],
  );
  return wanted
    .filter((label) => !present.has(label))
    .flatMap((label) => likelyMeant(label, present) ?? [])[0];
}

export function checkPods(subject: Subject): CheckResult {
  const { cached, intent, selected, candidates, members, facts } = subject;
  const joined = podsAmong(members).length;
  const faults = [
    ...silentAgents(subject),
    ...podFaults(
      intent.attachment,
      candidates,
      (attachment) => onNetwork(subject, [{ attachment }]).length > 0,
    ),
    ...leftOut(subject),
    ...missingFamilies(cached, intent.attachment, candidates),
  ].map((problem) => rated(joined === 0 ? 'error' : 'warning', problem));
  if (joined === 0 && faults.length === 0) faults.push(notStarted(subject));
  return check(
    'Pods',
    `${joined} of ${selected.length} on the network`,
    ...faults,
    ...podWarnings(facts, selected),
  );
}

/** The controller's account of dead links, or where agents report them, each by name. */
function leftOut(subject: Subject): Problem[] {
  const { cached, intent, candidates, selected, facts } = subject;
  const named = selected.flatMap((pod) => {
    const faults = onNetwork(subject, pod.report?.links ?? []).map((link) => deadLink(pod, link));
    const [first] = faults;
    if (!first || faults.includes(undefined) || pod.running?.terminating) return [];
    const { faultsHold, doubt = '' } = observe(facts.daemons, pod);
    const age = faultsHold ? '' : `; that is its agent's last report, and ${doubt}`;
    return { ...first, cause: `${first.cause}, so the pod is no backend${age}` };
  });
  return named.length > 0 ? named : deadLinks(cached, intent.attachment, candidates);
}

/** Without Multus it is the agent that reports a pod's interfaces. */
function silentAgents(subject: Subject): Problem[] {
  const { daemons } = subject.facts;
  const unreported = subject.selected.filter(
    (pod) => pod.running?.links.length === 0 && asksForNetwork(subject, pod),
  );
  const agents = daemons ? unreported.map(({ nodeName = '' }) => agentOn(daemons, nodeName)) : [];
  return agents
    .filter(({ state }) => state === 'Down')
    .slice(0, 1)
    .flatMap(agentProblems);
}

function notStarted({ selected, cached }: Subject): Problem {
  const names = selected.map(({ name }) => name);
  return error(
    'PodsNotRunning',
    `None of the selected pods (${some(names)}) is running on a node of the cluster`,
    `See why with "kubectl -n ${cached.namespace} describe pod ${names[0] ?? ''}"`,
  );
}

export function checkReadiness({ members, cached }: Subject): CheckResult {
  const all = podsAmong(members);
  const ready = podsAmong(members.filter(({ endpoint }) => endpoint.conditions?.ready));
  const summary = `${ready.length} of ${all.length} ready`;
  if (ready.length > 0) return check('Readiness', summary);
  if (!cached.headless && members.some(({ endpoint }) => endpoint.conditions?.serving)) {
    const cause = 'No pod is ready, so connections go to those that are terminating';
    return check('Readiness', summary, warning('OnlyTerminatingBackends', cause, 'Start their successors'));
  }
  const effect = cached.headless ? 'its DNS name has no address' : 'connections are refused';
  const cure = `See which probe or container fails with "kubectl -n ${cached.namespace} describe pod ${all[0] ?? ''}"`;
  return check(
    'Readiness',
    summary,
    error('NoReadyBackends', `None of the pods (${some(all)}) is ready, so ${effect}`, cure),
  );
}

export function checkTargetPorts(subject: Subject): CheckResult | undefined {
  const { members, selected } = subject;
  const asked = askedPorts(subject);
  if (asked.length === 0) return undefined;
  const declared = [...new Set(selected.flatMap((pod) => pod.declaredPorts))];
  const lists = new Set(members.map(({ ports }) => ports.list));
  const resolved = new Set([...lists].flatMap((list) => list.map(({ name }) => name)));
  const unresolved = asked.filter(({ name = '' }) => !resolved.has(name));
  const named = unresolved.map(({ port, protocol = 'TCP', targetPort = port }) =>
    rated(unresolved.length === asked.length ? 'error' : 'warning', {
      reason: 'WrongTargetPort',
      cause: `No pod has a ${protocol} container port named ${targetPort}, the targetPort of port ${port}`,
      cure: "Give the container's port that name, or correct targetPort",
    }),
  );
  // A container may listen on a port that it doesn't declare, so this is only a suspicion.
  const plausible = new Set([...declared, ...selected.flatMap((pod) => pod.probedPorts)]);
  const numbered = asked.flatMap(({ port, protocol = 'TCP', targetPort = port }) =>
    typeof targetPort === 'number' && declared.length > 0 && !plausible.has(`${targetPort}/${protocol}`)
      ? warning(
          'WrongTargetPort',
          `Port ${port} leads to targetPort ${targetPort}/${protocol}, but the pods declare only ${some(declared)}`,
          'Correct targetPort, unless they listen there all the same',
        )
      : [],
  );
  return check(
    'Target port',
    some(asked.map(({ port, targetPort = port }) => `${port} → ${targetPort}`)),
    ...named,
    ...numbered,
  );
}

function podsAmong(members: readonly DesiredEndpoint[]): string[] {
  return [...new Set(members.map(({ endpoint }) => endpoint.targetRef?.name ?? ''))];
}
