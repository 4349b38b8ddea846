import type { Problem, Severity } from '../model/problem';

/** Something that a step would have to know, and doesn't. */
export interface Unchecked {
  /** It can follow "Not checked:". */
  readonly what: string;
  readonly why: string;
}

/** One step of `explain` or `doctor`. */
export interface CheckResult {
  readonly name: string;
  /** `unknown`: it found no problem, and left something unchecked. */
  readonly verdict: 'ok' | 'warning' | 'failed' | 'unknown';
  readonly summary: string;
  /** Errors first. */
  readonly problems: readonly Problem[];
  readonly unchecked: readonly Unchecked[];
}

/** Keeps only the keys that a report shows. */
export function withSeverity(severity: Severity, { reason, cause, cure }: Problem): Problem {
  return { severity, reason, cause, cure };
}

export function error(reason: string, cause: string, cure: string): Problem {
  return { severity: 'error', reason, cause, cure };
}

export function warning(reason: string, cause: string, cure: string): Problem {
  return { severity: 'warning', reason, cause, cure };
}

export function unchecked(what: string, why: string): Unchecked {
  return { what, why };
}

export type ProblemOrUnchecked = Problem | Unchecked;

/** Without a summary, the step checked nothing. */
export function check(
  name: string,
  summary: string | undefined,
  ...results: readonly ProblemOrUnchecked[]
): CheckResult {
  const found = results.filter(isProblem);
  const having = (severity: Severity): Problem[] =>
    found
      .filter((each) => (each.severity ?? 'error') === severity)
      .map((each) => withSeverity(severity, each));
  const problems = [...having('error'), ...having('warning')];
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

export function isProblem(result: ProblemOrUnchecked): result is Problem {
  return 'reason' in result;
}
