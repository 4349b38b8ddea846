/** An `error` keeps something from working. A `warning` may, or does in part. */
export type Severity = 'error' | 'warning';

/** Something that is wrong, in the words that a user reads in an Event, a condition or a command's report. */
export interface Problem {
  /** The Event's reason. docs/events.md lists them. */
  readonly reason: string;
  /** A sentence without its full stop, as is `cure`. */
  readonly cause: string;
  readonly cure: string;
  /** What makes two problems of one reason the same, where `cause` has details that drift. */
  readonly dedupKey?: string;
  /** Set in the command line's reports. Every Event is a Warning. */
  readonly severity?: Severity;
  /** Objects applied together arrive in any order, so the controller's Event waits to see whether it lasts. */
  readonly mayBeTransient?: boolean;
}

export function describeProblem({ cause, cure }: Problem): string {
  return `${cause}. ${cure}.`;
}

const MAX_QUOTED_LENGTH = 120;

/** A user's value for a message: short, as JSON, and with all but printable ASCII escaped. */
export function quote(value: unknown): string {
  if (value === undefined) return 'nothing';
  const shorten = (text: string): string =>
    text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text;
  const json = typeof value === 'string' ? JSON.stringify(shorten(value)) : shorten(JSON.stringify(value));
  return json.replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Another program's message on one line, without what would steer a terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}]+/gu, ' ');
}
