/** How large policies may be. Past a limit a policy goes on isolating its pods, and allows nothing. */
import type { Problem } from '../problem';
import { oldestFirst } from '../service/limits';
import { allowingNothing, DIRECTIONS, type Policy } from './policy';
import type { PolicyInfo } from './read-policy';

/** The first two are in peers times ports, summed over the rules. Each `except` counts as a peer. */
export const POLICY_LIMITS = { policy: 10_000, namespace: 50_000, selectors: 1000 } as const;

/** What all the policies and restricted Services that select one pod may put in it. */
export const POD_POLICY_LIMITS = { elements: 100_000, rules: 1000 } as const;

const EFFECT = 'The policy isolates its pods and allows nothing';

/** One namespace's policies as they are enforced, oldest first. One that is past a limit counts for nothing. */
export function withinLimits(policies: Iterable<PolicyInfo>): PolicyInfo[] {
  let total = 0;
  const selectors = new Set<string>();
  return [...policies].sort(oldestFirst).map((policy) => {
    const size = sizeOf(policy);
    const added = new Set(selectorIdsOf(policy).filter((id) => !selectors.has(id)));
    const problem = tooLarge(size, total) ?? tooManySelectors(selectors.size + added.size);
    if (problem) return { ...allowingNothing(policy), problems: [problem, ...policy.problems] };
    total += size;
    for (const id of added) selectors.add(id);
    return policy;
  });
}

function selectorIdsOf(policy: Policy): string[] {
  const rules = DIRECTIONS.flatMap((direction) => policy[direction] ?? []);
  return rules.flatMap(({ peers }) => peers?.selectors.map(({ id }) => id) ?? []);
}

function tooManySelectors(count: number): Problem | undefined {
  if (count <= POLICY_LIMITS.selectors) return undefined;
  return {
    reason: 'NamespaceLimitExceeded',
    dedupKey: 'selectors',
    cause: `${EFFECT}, as it would take its namespace to ${count} different peer selectors, and the limit is ${POLICY_LIMITS.selectors}`,
    cure: 'Use fewer and wider selectors',
  };
}

function sizeOf(policy: Policy): number {
  const sizes = DIRECTIONS.flatMap((direction) => policy[direction] ?? []).map(({ peers, ports }) => {
    const blocks = peers?.blocks.reduce((sum, { except }) => sum + 1 + except.length, 0) ?? 0;
    return (blocks + (peers?.selectors.length ?? 1)) * (ports?.length ?? 1);
  });
  return policy.attachments.length * sizes.reduce((sum, size) => sum + size, 0);
}

function tooLarge(size: number, total: number): Problem | undefined {
  const unit = 'peers times ports times networks';
  if (size > POLICY_LIMITS.policy) {
    return {
      reason: 'PolicyTooLarge',
      dedupKey: 'policy',
      cause: `${EFFECT}, as it has ${size} ${unit}, and the limit is ${POLICY_LIMITS.policy}`,
      cure: 'Use port ranges and wider selectors, or split it',
    };
  }
  if (total + size <= POLICY_LIMITS.namespace) return undefined;
  return {
    reason: 'NamespaceLimitExceeded',
    dedupKey: 'policy',
    cause: `${EFFECT}, as it would take its namespace to ${total + size} ${unit}, and the limit is ${POLICY_LIMITS.namespace}`,
    cure: "Delete or shrink the namespace's other policies",
  };
}
