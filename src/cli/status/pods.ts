import { keyOf } from '../../kube/objects';
import { withSeverity, warning } from '../check';
import { duplicatesOf } from '../cluster/addresses';
import type { ClusterFacts } from '../cluster/facts';
import { refusalProblems, refusedPods, type RefusedPod } from '../cluster/isolation';
import type { PodFacts } from '../cluster/pods';
import { deadLink, observe } from '../cluster/pod-reports';
import { policyWarnings, unenforcedPolicy } from '../cluster/policies';
import type { Problem } from '../../model/problem';

/** The pods of the namespace that was asked for, or with `undefined` of all. */
export function podsIn({ pods }: ClusterFacts, namespace: string | undefined): readonly PodFacts[] {
  return namespace === undefined ? [...pods.values()].flat() : (pods.get(namespace) ?? []);
}

/** A namespace's report covers its pods and its attachments. Each command opens an attachment to all who need it. */
export function reportRefusals(
  facts: ClusterFacts,
  namespace: string | undefined,
): { refused: RefusedPod[]; problems: Problem[] } {
  const all = refusedPods(
    facts,
    podsIn(facts, undefined).filter(({ running }) => running),
  );
  const refused = all.filter(
    (pod) =>
      namespace === undefined || pod.namespace === namespace || pod.attachment.startsWith(`${namespace}/`),
  );
  const attachments = new Set(refused.map(({ attachment }) => attachment));
  return {
    refused,
    problems: refusalProblems(
      facts,
      all.filter(({ attachment }) => attachments.has(attachment)),
    ),
  };
}

export function policyProblems(facts: ClusterFacts, namespace: string | undefined): Problem[] {
  return [...facts.policies]
    .flatMap(([name, policies]) => (name === (namespace ?? name) ? policies : []))
    .flatMap((policy) => policyWarnings(facts, policy));
}

/** All are warnings, as the exit code is about Byway. A pod that it can't program makes its agent behind. */
export function podProblems(facts: ClusterFacts, namespace: string | undefined): Problem[] {
  const pods = podsIn(facts, namespace);
  const duplicates = pods
    .flatMap((pod) => duplicatesOf(facts, pod))
    .map(
      (use) =>
        [
          `${facts.networks.keyOf(use.attachment)} ${use.address}`,
          withSeverity('warning', use.problem),
        ] as const,
    );
  const reported = pods.flatMap((pod) => {
    const { report, problemsHold } = observe(facts.daemons, pod);
    if (!report || !problemsHold || pod.running?.terminating) return [];
    const dead = report.links
      .flatMap((link) => deadLink(pod, link) ?? [])
      .map((each) => withSeverity('warning', each));
    const found = [...dead, unenforcedPolicy(pod) ?? []].flat();
    if (report.problem === undefined) return found;
    const cause = `The rules of ${keyOf(pod)} are not as planned: ${report.problem.replace(/\.$/, '')}`;
    return [...found, warning('NotProgrammed', cause, `Run "byway doctor --node ${pod.nodeName ?? ''}"`)];
  });
  return [...new Map(duplicates).values(), ...reported];
}
