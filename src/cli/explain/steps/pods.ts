/** The steps of a Service with a selector: from the pods that it picks to those that can take a connection. */
import { deadLinks, missingFamilies, podProblems } from '../../../diagnosis/service-problems';
import { reportedAddressProblems } from '../../../diagnosis/reported/problems';
import type { DesiredEndpoint } from '../../../diagnosis/desired-endpoints';
import { Annotation } from '../../../model/api/names';
import type { Requirement, Selector } from '../../../model/selector';
import { check, error, withSeverity, warning, type CheckResult } from '../../check';
import { agentOn, agentProblems } from '../../cluster/daemons';
import { backendOf } from '../../cluster/facts';
import { likelyMeant } from '../../cluster/names';
import { deadLink, observe } from '../../cluster/pod-reports';
import { count, some } from '../../output/words';
import { podWarnings } from '../pod-warnings';
import { askedPorts } from './service';
import { asksForNetwork, onNetwork, type ExplainContext } from '../context';
import type { Problem } from '../../../model/problem';

export function checkSelector(context: ExplainContext): CheckResult | undefined {
  const { intent, selected, info } = context;
  if (!('selector' in intent.backends)) return undefined;
  const { selector, from } = intent.backends;
  const text = selector.map(describeRequirement).join(',');
  if (selected.length > 0) return check('Selector', `${text} picks ${count(selected.length, 'pod')}`);
  const field = from === 'spec' ? 'spec.selector' : `the annotation ${Annotation.Selector}`;
  const meant = meantLabel(context, selector);
  return check(
    'Selector',
    `${text} matches no pod`,
    error(
      'NoPodsSelected',
      `No pod in namespace ${info.namespace} has the labels that the selector asks for`,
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

function meantLabel({ facts, info }: ExplainContext, selector: Selector): string | undefined {
  const pods = facts.pods.get(info.namespace) ?? [];
  const present = new Set(pods.flatMap(({ labels }) => Object.entries(labels).map((pair) => pair.join('='))));
  const wanted = selector.flatMap(({ key, operator, values }) =>
    operator === 'In' ? values.map((value) => `${key}=${value}`) : [],
  );
  return wanted
    .filter((label) => !present.has(label))
    .flatMap((label) => likelyMeant(label, present) ?? [])[0];
}

export function checkPods(context: ExplainContext): CheckResult {
  const { info, intent, selected, candidates, desired, facts } = context;
  const joined = podsAmong(desired).length;
  const problems = [
    ...silentAgents(context),
    ...podProblems(
      intent.attachment,
      candidates,
      (attachment) => onNetwork(context, [{ attachment }]).length > 0,
    ),
    ...leftOut(context),
    ...missingFamilies(info, intent.attachment, candidates),
    ...reportedAddressProblems(info, intent.attachment, candidates),
  ].map((problem) => withSeverity(joined === 0 ? 'error' : 'warning', problem));
  if (joined === 0 && problems.length === 0) problems.push(notStarted(context));
  return check(
    'Pods',
    `${joined} of ${candidates.length + selected.filter(({ running }) => !running).length} on the network`,
    ...problems,
    ...podWarnings(facts, selected),
  );
}

/** The controller's problem for dead links, or where agents report them, each by name. */
function leftOut(context: ExplainContext): Problem[] {
  const { info, intent, candidates, selected, facts } = context;
  const named = selected.flatMap((pod) => {
    const problems = onNetwork(context, pod.report?.links ?? []).map((link) => deadLink(pod, link));
    const [first] = problems;
    if (!first || problems.includes(undefined) || pod.running?.terminating) return [];
    // A guest may have a live link in its other launcher.
    if (backendOf(facts, pod)?.guest !== undefined) return [];
    const { problemsHold, doubt = '' } = observe(facts.daemons, pod);
    const age = problemsHold ? '' : `; that is its agent's last report, and ${doubt}`;
    return { ...first, cause: `${first.cause}, so the pod is no backend${age}` };
  });
  return named.length > 0 ? named : deadLinks(info, intent.attachment, candidates);
}

/** Without Multus it is the agent that reports a pod's interfaces. */
function silentAgents(context: ExplainContext): Problem[] {
  const { daemons } = context.facts;
  const unreported = context.selected.filter(
    (pod) => pod.running?.links.length === 0 && asksForNetwork(context, pod),
  );
  const agents = daemons ? unreported.map(({ nodeName = '' }) => agentOn(daemons, nodeName)) : [];
  return agents
    .filter(({ state }) => state === 'Down')
    .slice(0, 1)
    .flatMap(agentProblems);
}

function notStarted({ selected, info }: ExplainContext): Problem {
  const names = selected.map(({ name }) => name);
  return error(
    'PodsNotRunning',
    `None of the selected pods (${some(names)}) is running on a node of the cluster`,
    `See why with "kubectl -n ${info.namespace} describe pod ${names[0] ?? ''}"`,
  );
}

export function checkReadiness({ desired, info }: ExplainContext): CheckResult {
  const all = podsAmong(desired);
  const ready = podsAmong(desired.filter(({ endpoint }) => endpoint.conditions?.ready));
  const summary = `${ready.length} of ${all.length} ready`;
  if (ready.length > 0) return check('Readiness', summary);
  if (!info.headless && desired.some(({ endpoint }) => endpoint.conditions?.serving)) {
    const cause = 'No pod is ready, so connections go to those that are terminating';
    return check('Readiness', summary, warning('OnlyTerminatingBackends', cause, 'Start their successors'));
  }
  const effect = info.headless ? 'its DNS name has no address' : 'connections are refused';
  const cure = `See which probe or container fails with "kubectl -n ${info.namespace} describe pod ${all[0] ?? ''}"`;
  return check(
    'Readiness',
    summary,
    error('NoReadyBackends', `None of the pods (${some(all)}) is ready, so ${effect}`, cure),
  );
}

export function checkTargetPorts(context: ExplainContext): CheckResult | undefined {
  const { desired, selected } = context;
  const asked = askedPorts(context);
  if (asked.length === 0) return undefined;
  const declared = [...new Set(selected.flatMap((pod) => pod.declaredPorts))];
  const lists = new Set(desired.map(({ ports }) => ports.list));
  const resolved = new Set([...lists].flatMap((list) => list.map(({ name }) => name)));
  const unresolved = asked.filter(({ name = '' }) => !resolved.has(name));
  const named = unresolved.map(({ port, protocol = 'TCP', targetPort = port }) =>
    withSeverity(unresolved.length === asked.length ? 'error' : 'warning', {
      reason: 'WrongTargetPort',
      cause: `No pod has a ${protocol} container port named ${targetPort}, the targetPort of port ${port}`,
      cure: "Give the container's port that name, or correct targetPort",
    }),
  );
  // A container may listen on a port that it doesn't declare, so this is only a warning.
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

function podsAmong(desired: readonly DesiredEndpoint[]): string[] {
  return [...new Set(desired.map(({ endpoint }) => endpoint.targetRef?.name ?? ''))];
}
