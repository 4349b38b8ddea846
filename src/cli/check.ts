import type { Mistake } from '../model/mistake';

/** An `error` keeps something from working. A `warning` may, or does in part. */
export interface Problem extends Omit<Mistake, 'subject'> {
  readonly severity: 'error' | 'warning';
}

/** One step of `explain` or `doctor`. */
export interface Check {
  readonly name: string;
  /** `unknown`: what it needs can't be read from here. */
  readonly verdict: 'ok' | 'warning' | 'failed' | 'unknown';
  readonly summary: string;
  /** Errors first. */
  readonly problems: readonly Problem[];
}

export function problem(severity: Problem['severity'], { reason, cause, cure }: Mistake): Problem {
  return { severity, reason, cause, cure };
}

export function error(reason: string, cause: string, cure: string): Problem {
  return { severity: 'error', reason, cause, cure };
}

export function warning(reason: string, cause: string, cure: string): Problem {
  return { severity: 'warning', reason, cause, cure };
}

export function check(name: string, summary: string, ...found: readonly Problem[]): Check {
  const problems = found.toSorted((a, b) => a.severity.localeCompare(b.severity));
  const worst = problems[0]?.severity;
  return { name, verdict: worst === 'error' ? 'failed' : (worst ?? 'ok'), summary, problems };
}

export function unchecked(name: string, why: string): Check {
  return { name, verdict: 'unknown', summary: `not checked: ${why}`, problems: [] };
}
