import { describeError } from '../../src/model/errors';

/** One parser under the fuzzer. */
export interface FuzzTarget {
  /** Valid inputs to start from. */
  seeds: readonly (string | Buffer)[];
  /** Throws unless the parser refuses the input as it says it does, or makes a valid value of it. */
  check(input: Buffer): void;
}

export function ofText(seeds: readonly string[], check: (text: string) => void): FuzzTarget {
  return { seeds, check: (input) => check(input.toString()) };
}

type ErrorClass = new (...args: never[]) => Error;

/** What `parse` gives, or nothing if it refuses with errors of just these classes and a printable message. */
export function unlessRefused<T>(parse: () => T, ...allowed: ErrorClass[]): T | undefined {
  try {
    return parse();
  } catch (error) {
    // A TypeError or RangeError among the causes is a bug, even if another error wraps it.
    for (let cause = error; cause !== undefined; cause = (cause as Error).cause) {
      if (!allowed.includes((cause as Error).constructor as ErrorClass)) throw error;
    }
    if (/\p{Cc}/u.test(describeError(error))) throw new Error('a control character in', { cause: error });
    return undefined;
  }
}
