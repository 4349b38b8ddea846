/** What agents have reported of pods, and how far that can be believed. */
import { keyOf } from '../../kube/objects';
import { isDead, type LinkReport, type PodReport } from '../../model/api/pod-report';
import { age } from '../output/words';
import { agentOn, NO_LEASES, type DaemonStates } from './daemons';
import type { PodFacts } from './pods';
import type { Problem } from '../../model/problem';

export interface PodObservation {
  readonly report?: PodReport;
  /** Why there is no report, or why it may no longer be true. It can follow "as". */
  readonly doubt?: string;
  /** Whether a problem in the report can be trusted. An agent is behind whenever it reports that it can't program a pod. */
  readonly problemsHold: boolean;
}

export function observe(
  daemons: DaemonStates | undefined,
  { nodeName = '', report }: PodFacts,
): PodObservation {
  const agent = daemons && agentOn(daemons, nodeName);
  const doubt = doubtOf(daemons, nodeName);
  return {
    report,
    doubt: doubt ?? (report ? undefined : `the agent on ${nodeName} has written no report on it`),
    problemsHold: (agent?.state === 'Current' || agent?.state === 'Behind') && !agent.overdue,
  };
}

/** Why the reports of a node's agent can't be trusted. */
export function doubtOf(daemons: DaemonStates | undefined, node: string): string | undefined {
  if (!daemons) return NO_LEASES;
  const { state, overdue, secondsSinceSeen = 0 } = agentOn(daemons, node);
  if (state === 'Absent') return `no agent is running on ${node}`;
  if (state !== 'Current') return `the agent on ${node} is ${state.toLowerCase()}`;
  return overdue ? `the agent on ${node} has been silent for ${age(secondsSinceSeen)}` : undefined;
}

/** The problem of a link that can carry nothing. */
export function deadLink(pod: PodFacts, link: LinkReport): Problem | undefined {
  if (!isDead(link.state)) return undefined;
  const which = `The interface ${link.interface} of ${keyOf(pod)}, on ${link.attachment},`;
  const problem = (state: string, cure: string): Problem => ({
    reason: 'LinkDown',
    cause: `${which} ${state}`,
    cure,
  });
  const node = pod.nodeName ?? '';
  if (link.state === 'no-carrier')
    return problem('has no carrier', `Check the link that it depends on, with "ip link" on ${node}`);
  if (link.state === 'down')
    return problem('is down', `Find what set it down in the pod or on ${node}, or recreate the pod`);
  if (link.state === 'no-address')
    return problem('has lost its addresses', 'Recreate the pod, or give the interface its addresses again');
  return problem(
    'has been removed',
    `Check that ${node} still has the link that it depends on, and recreate the pod`,
  );
}
