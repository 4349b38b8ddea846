import type { Problem } from '../../model/problem';
import type { CheckResult } from '../check';

export interface StepsOutcome {
  /** No step fails. */
  readonly works: boolean;
  /** Moreover, nothing went unchecked but what Byway can never see. */
  readonly confirmed: boolean;
  /** What the steps left unchecked. */
  readonly unchecked: readonly string[];
  /** The first step that fails. */
  readonly failure?: Problem & { readonly step: string };
  /** Up to that one. */
  readonly steps: readonly CheckResult[];
}

export function outcomeOf(
  checked: readonly CheckResult[],
  uncheckable: readonly CheckResult[],
): StepsOutcome {
  const failed = checked.find(({ verdict }) => verdict === 'failed');
  const steps = failed ? checked.slice(0, checked.indexOf(failed) + 1) : [...checked, ...uncheckable];
  return {
    works: !failed,
    confirmed: !failed && checked.every((step) => step.unchecked.length === 0),
    unchecked: [...new Set(steps.flatMap((step) => step.unchecked.map(({ what }) => what)))],
    failure: failed?.problems[0] && { step: failed.name, ...failed.problems[0] },
    steps,
  };
}
