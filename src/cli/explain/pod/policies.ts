/** The policies that select one pod. */
import type { AttachmentName } from '../../../model/npwg/attachment-name';
import { type Direction, DIRECTIONS } from '../../../model/policy/policy';
import { check, type CheckResult, unchecked } from '../../check';
import { mayListPolicies, policiesMatching, policyWarnings, unenforcedPolicy } from '../../cluster/policies';
import { some } from '../../output/words';
import { policiesOn } from '../policy/filters';
import type { PodContext } from './gather';

export interface SelectingPolicy {
  readonly attachment: string;
  readonly name: string;
  readonly isolates: readonly Direction[];
}

export function selectingPolicies(context: PodContext): SelectingPolicy[] {
  return attachmentsOf(context).flatMap((attachment) =>
    policiesOn(context.facts, context.pod, attachment).certain.map((policy) => ({
      attachment,
      name: policy.name,
      isolates: DIRECTIONS.filter((direction) => policy[direction]),
    })),
  );
}

/** Nothing for a pod that no policy concerns. */
export function checkPodPolicies(context: PodContext): CheckResult[] {
  const { pod, facts } = context;
  const attachments = attachmentsOf(context);
  if (attachments.length === 0) return [];
  const unenforced = [unenforcedPolicy(pod) ?? []].flat();
  if (!mayListPolicies(facts, pod.namespace)) {
    const why = `you may not list the MultiNetworkPolicies of namespace ${pod.namespace}`;
    return [check('Policies', undefined, ...unenforced, unchecked("the pod's policies", why))];
  }
  const selections = attachments.map((attachment) => policiesOn(facts, pod, attachment));
  const certain = new Set(selections.flatMap((each) => each.certain));
  const others = new Set(
    selections.flatMap((each) => each.possible.filter((policy) => !certain.has(policy))),
  );
  const what = `whether ${some([...others].map(({ name }) => name))} ${others.size > 1 ? 'are' : 'is'} for the pod's networks`;
  const results = [
    ...unenforced,
    ...policiesMatching(facts, pod).flatMap((policy) => policyWarnings(facts, policy)),
    ...(others.size > 0 ? [unchecked(what, 'you may not read PodNetworks')] : []),
  ];
  if (certain.size + results.length === 0) return [];
  return [check('Policies', `${certain.size} ${certain.size === 1 ? 'selects' : 'select'} it`, ...results)];
}

function attachmentsOf({ pod }: PodContext): AttachmentName[] {
  if (pod.hostNetwork) return [];
  return [...new Set(pod.running?.links.map(({ attachment }) => attachment) ?? pod.requested)];
}
