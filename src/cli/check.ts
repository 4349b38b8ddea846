import type { Problem } from '../model/problem';

/** An `error` keeps something from working. A `warning` may, or does in part. */
export interface RatedProblem extends Omit<Problem, 'subject'> {
  readonly severity: 'error' | 'warning';
}

/** Something that a step would have to know, and doesn't. */
export interface Unchecked {
  /** It can follow "Not checked:". */
  readonly what: string;
  readonly why: string;
}

/** One step of `explain` or `doctor`. */
export interface Check {
  readonly name: string;
  /** `unknown`: it found no problem, and left something unchecked. */
  readonly verdict: 'ok' | 'warning' | 'failed' | 'unknown';
  readonly summary: string;
  /** Errors first. */
  readonly problems: readonly RatedProblem[];
  readonly unchecked: readonly Unchecked[];
}

export function rated(severity: RatedProblem['severity'], { reason, cause, cure }: Problem): RatedProblem {
  return { severity, reason, cause, cure };
}

export function error(reason: string, cause: string, cure: string): RatedProblem {
  return { severity: 'error', reason, cause, cure };
}

export function warning(reason: string, cause: string, cure: string): RatedProblem {
  return { severity: 'warning', reason, cause, cure };
}

export function unchecked(what: string, why: string): Unchecked {
  return { what, why };
}

export type Result = RatedProblem | Unchecked;

/** Without a summary, the step checked nothing. */
export function check(name: string, summary: string | undefined, ...results: readonly Result[]): Check {
  const problems = results.filter(isProblem).sort((a, b) => a.severity.localeCompare(b.severity));
  const open = results.filter((each): each is Unchecked => !isProblem(each));
  const worst = problems[0]?.severity;
  return {
    name,
    verdict: worst === 'error' ? 'failed' : (worst ?? (open.length > 0 ? 'unknown' : 'ok')),
    summary: summary ?? open.slice(0, 1).map(describeUnchecked).join(''),
    problems,
    unchecked: open,
  };
}

export function describeUnchecked({ what, why }: Unchecked): string {
  return `not checked: ${what}, as ${why}`;
}

export function isProblem(result: Result): result is RatedProblem {
  return 'severity' in result;
}
