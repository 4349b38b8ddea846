/** The steps from a Service's EndpointSlices to the rules in its client. */
import { isDeepStrictEqual } from 'node:util';
import type { SliceEndpoint, SlicePort } from '../../../kube/objects';
import { Annotation, Label, SYSTEM_NAMESPACE } from '../../../model/api/names';
import type { Problem } from '../../../model/problem';
import { check, type CheckResult, error, unchecked, warning, withSeverity } from '../../check';
import {
  agentOn,
  agentProblems,
  type AgentState,
  agentWarnings,
  controllerProblems,
  NO_LEASES,
  type DaemonStates,
} from '../../cluster/daemons';
import { doubtOf } from '../../cluster/pod-reports';
import { count, some } from '../../output/words';
import type { ExplainContext } from '../context';

/** Whether the controller has published what the pods call for. */
export function checkController({ facts, desired, slices, info }: ExplainContext): CheckResult {
  const numberOf = portListNumbers();
  const fingerprint = ({ addresses, conditions }: SliceEndpoint, ports: readonly SlicePort[]): string =>
    [addresses, conditions?.ready, numberOf(ports)].join();
  const published = slices.flatMap(({ endpoints, ports }) =>
    endpoints.map((each) => fingerprint(each, ports)),
  );
  const wanted = desired.map(({ endpoint, ports }) => fingerprint(endpoint, ports.list));
  const current = isDeepStrictEqual(published.sort(), wanted.sort());
  const problems = facts.daemons ? controllerProblems(facts.daemons.controller) : [];
  if (current) {
    const summary = `has published ${count(published.length, 'endpoint')}`;
    return check('Controller', summary, ...problems.map((each) => withSeverity('warning', each)));
  }
  const behind = withSeverity(slices.some((slice) => slice.backends.length > 0) ? 'warning' : 'error', {
    reason: 'SlicesOutOfDate',
    cause: "The Service's EndpointSlices don't match its pods yet",
    cure: `If that lasts, read the Events in "kubectl -n ${info.namespace} describe service ${info.name}" and the controller's log`,
  });
  return check('Controller', 'is behind', problems[0] ?? behind);
}

/** Gives equal lists one number. Thousands of endpoints may share a list of thousands, which is read only once. */
function portListNumbers(): (ports: readonly SlicePort[]) => number {
  const byList = new Map<readonly SlicePort[], number>();
  const byText = new Map<string, number>();
  return (ports) => {
    const known = byList.get(ports);
    if (known !== undefined) return known;
    const text = ports
      .map(({ name, protocol, port }) => [name, protocol, port].join())
      .sort()
      .join();
    const number = byText.get(text) ?? byText.size;
    byText.set(text, number);
    byList.set(ports, number);
    return number;
  };
}

/** For a Service without a selector, whose owner writes the slices. */
export function checkOwnSlices({ slices, info }: ExplainContext): CheckResult {
  const endpoints = slices.flatMap((slice) => slice.endpoints).length;
  const summary = `no selector; ${count(slices.length, 'slice')} with ${count(endpoints, 'endpoint')}`;
  if (endpoints === 0) {
    const cure = `Add spec.selector or the annotation ${Annotation.Selector}, or write a slice labelled ${Label.ServiceName}: ${info.name}`;
    return check(
      'Slices',
      summary,
      error('NoEndpoints', 'The Service has no selector, and no EndpointSlice gives it an address', cure),
    );
  }
  if (slices.some(({ backends }) => backends.length > 0)) return check('Slices', summary);
  const cause = 'None of the endpoints in its EndpointSlices is ready';
  return check('Slices', summary, error('NoReadyBackends', cause, 'Set conditions.ready on those that are'));
}

/** An agent that runs may be behind for some other pod alone. */
function problemsOf(agent: AgentState): Problem[] {
  return agentProblems(agent).map((each) =>
    agent.state === 'Behind' ? withSeverity('warning', each) : each,
  );
}

const AGENTS_UNCHECKED = check('Agent', undefined, unchecked('the agents and the controller', NO_LEASES));

export function checkAgentOn(daemons: DaemonStates | undefined, node: string): CheckResult {
  if (!daemons) return AGENTS_UNCHECKED;
  const agent = agentOn(daemons, node);
  const state = agent.state === 'Current' ? `is current, with ${agent.backend ?? ''}` : 'is not current';
  const silence = agent.state === 'Current' ? doubtOf(daemons, agent.node) : undefined;
  const overdue = silence === undefined ? [] : [unchecked('whether the agent still runs', silence)];
  return check('Agent', `${agent.node} ${state}`, ...problemsOf(agent), ...agentWarnings(agent), ...overdue);
}

export function checkAgents({ facts: { daemons }, client, info }: ExplainContext): CheckResult | undefined {
  if (info.headless) return undefined;
  if (client) return checkAgentOn(daemons, client.nodeName ?? '');
  if (!daemons) return AGENTS_UNCHECKED;
  const { agents } = daemons;
  const unhealthy = agents.filter(({ state }) => state !== 'Current');
  const summary = `${agents.length - unhealthy.length} of ${count(agents.length, 'node')} current`;
  if (agents.length === 0) {
    const cure = `Check the agent's DaemonSet with "kubectl -n ${SYSTEM_NAMESPACE} get daemonsets,pods"`;
    return check(
      'Agent',
      summary,
      error('AgentDown', 'No agent is running on any node, so no pod gets Services', cure),
    );
  }
  if (unhealthy.length === agents.length)
    return check('Agent', summary, ...unhealthy.slice(0, 1).flatMap(problemsOf));
  if (unhealthy.length === 0) return check('Agent', summary);
  const cause = `The agent is down or behind on ${some(unhealthy.map(({ node }) => node))}, where clients may have old backends`;
  return check(
    'Agent',
    summary,
    warning('AgentDown', cause, 'Name the client with --from, or see "byway status"'),
  );
}
