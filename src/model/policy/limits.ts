/** How large policies may be. Past a limit a policy goes on isolating its pods, and allows nothing. */
import type { Problem } from '../problem';
import { oldestFirst } from '../service/limits';
import { allowingNothing, DIRECTIONS, type Policy } from './policy';
import type { PolicyInfo } from './read-policy';

/** In peers times ports, summed over the rules. Each `except` counts as a peer. */
export const POLICY_LIMITS = { policy: 10_000, namespace: 50_000 } as const;

/** What all the policies and restricted Services that select one pod may put in it. */
export const POD_POLICY_LIMITS = { elements: 100_000, rules: 1000 } as const;

/** One namespace's policies as they are enforced, oldest first. One that is past a limit counts for nothing. */
export function withinLimits(policies: Iterable<PolicyInfo>): PolicyInfo[] {
  let total = 0;
  return [...policies].sort(oldestFirst).map((policy) => {
    const size = sizeOf(policy);
    const problem = tooLarge(size, total);
    if (problem) return { ...allowingNothing(policy), problems: [problem, ...policy.problems] };
    total += size;
    return policy;
  });
}

function sizeOf(policy: Policy): number {
  const sizes = DIRECTIONS.flatMap((direction) => policy[direction] ?? []).map(({ peers, ports }) => {
    const blocks = peers?.blocks.reduce((sum, { except }) => sum + 1 + except.length, 0) ?? 0;
    return (blocks + (peers?.selectors.length ?? 1)) * (ports?.length ?? 1);
  });
  return policy.attachments.length * sizes.reduce((sum, size) => sum + size, 0);
}

function tooLarge(size: number, total: number): Problem | undefined {
  const effect = 'The policy isolates its pods and allows nothing';
  const unit = 'peers times ports times networks';
  if (size > POLICY_LIMITS.policy) {
    return {
      reason: 'PolicyTooLarge',
      dedupKey: 'policy',
      cause: `${effect}, as it has ${size} ${unit}, and the limit is ${POLICY_LIMITS.policy}`,
      cure: 'Use port ranges and wider selectors, or split it',
    };
  }
  if (total + size <= POLICY_LIMITS.namespace) return undefined;
  return {
    reason: 'NamespaceLimitExceeded',
    dedupKey: 'policy',
    cause: `${effect}, as it would take its namespace to ${total + size} ${unit}, and the limit is ${POLICY_LIMITS.namespace}`,
    cure: "Delete or shrink the namespace's other policies",
  };
}
