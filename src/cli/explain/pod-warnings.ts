import { keyOf } from '../../kube/objects';
import { defaultNetworkIgnored } from '../../diagnosis/default-network';
import { quote, type Problem } from '../../model/problem';
import { withSeverity } from '../check';
import { attachmentProblems } from '../cluster/attachments';
import { agentOn } from '../cluster/daemons';
import type { ClusterFacts } from '../cluster/facts';
import { refusalProblems, refusedPods } from '../cluster/isolation';
import type { PodFacts } from '../cluster/pods';

/** What is wrong with pods' own settings. Replicas repeat one problem, so the first stands for all. */
export function podWarnings(facts: ClusterFacts, pods: readonly PodFacts[]): Problem[] {
  const found = new Map<string, Problem>();
  for (const pod of pods) {
    for (const problem of problemsOf(facts, pod)) {
      const cause = `In pod ${keyOf(pod)}: ${problem.cause}`;
      if (!found.has(problem.cause)) found.set(problem.cause, withSeverity('warning', { ...problem, cause }));
    }
  }
  return [...found.values(), ...refusalProblems(facts, refusedPods(facts, pods))];
}

function problemsOf(facts: ClusterFacts, pod: PodFacts): Problem[] {
  const agent = facts.daemons && agentOn(facts.daemons, pod.nodeName ?? '');
  const ignored =
    agent?.placement === 'conflist' && defaultNetworkIgnored(pod.defaultNetwork, pod.networkStatus);
  const parents = pod.running
    ? []
    : pod.requested
        .filter((attachment) => attachmentProblems(facts, attachment).length === 0)
        .flatMap((attachment) => facts.attachmentFacts?.get(attachment)?.parents ?? []);
  const lacking = parents.filter((parent) => agent?.missingParents?.includes(parent));
  return [
    ...pod.keyProblems,
    ...(ignored ? [ignored] : []),
    ...lacking.map((parent) => ({
      reason: 'ParentLinkNotFound',
      cause: `Its node ${pod.nodeName ?? ''} has no link ${quote(parent)}, which its attachment names as "master"`,
      cure: 'Create that link there, or keep the pod to nodes that have it',
    })),
  ];
}
