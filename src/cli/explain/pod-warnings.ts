import { keyOf } from '../../kube/objects';
import { defaultNetworkIgnored } from '../../model/default-network';
import { quote, type Mistake } from '../../model/mistake';
import { problem, type Problem } from '../check';
import { attachmentFaults } from '../cluster/attachments';
import { agentOn } from '../cluster/daemons';
import type { Facts } from '../cluster/facts';
import { refusalProblems, refusedPods } from '../cluster/isolation';
import type { PodFacts } from '../cluster/pods';

/** What is wrong with pods' own settings. Replicas repeat one mistake, so the first stands for all. */
export function podWarnings(facts: Facts, pods: readonly PodFacts[]): Problem[] {
  const found = new Map<string, Problem>();
  for (const pod of pods) {
    for (const mistake of mistakesOf(facts, pod)) {
      const cause = `In pod ${keyOf(pod)}: ${mistake.cause}`;
      if (!found.has(mistake.cause)) found.set(mistake.cause, problem('warning', { ...mistake, cause }));
    }
  }
  return [...found.values(), ...refusalProblems(facts, refusedPods(facts, pods))];
}

function mistakesOf(facts: Facts, pod: PodFacts): Mistake[] {
  const agent = facts.daemons && agentOn(facts.daemons, pod.nodeName ?? '');
  const ignored =
    agent?.placement === 'conflist' && defaultNetworkIgnored(pod.defaultNetwork, pod.networkStatus);
  const parents = pod.running
    ? []
    : pod.requested
        .filter((attachment) => attachmentFaults(facts, attachment).length === 0)
        .flatMap((attachment) => facts.attachmentFacts?.get(attachment)?.parents ?? []);
  const lacking = parents.filter((parent) => agent?.missingParents?.includes(parent));
  return [
    ...(pod.running?.keyMistakes ?? []),
    ...(ignored ? [ignored] : []),
    ...lacking.map((parent) => ({
      reason: 'ParentLinkNotFound',
      cause: `Its node ${pod.nodeName ?? ''} has no link ${quote(parent)}, which its attachment names as "master"`,
      cure: 'Create that link there, or keep the pod to nodes that have it',
    })),
  ];
}
