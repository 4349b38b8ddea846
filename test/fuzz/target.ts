import assert from 'node:assert/strict';
import type { ZodType } from 'zod';
import { describeError } from '../../src/model/errors';
import { describeProblem, type Problem } from '../../src/model/problem';
import { objectInJson } from '../../src/model/typed-json';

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

/** For a parser that is given only what `schema` admits, as one is whose input the API server has checked. */
export function ofSchema<T>(schema: ZodType<T>, seeds: readonly T[], check: (value: T) => void): FuzzTarget {
  const texts = seeds.map((seed) => JSON.stringify(schema.parse(seed)));
  return ofText(texts, (text) => {
    const { success, data } = schema.safeParse(objectInJson(text));
    if (success) check(data);
  });
}

/** Problems become Events and lines on a terminal. */
export function assertPrintable(problems: readonly (Problem | undefined)[]): void {
  for (const problem of problems) if (problem) assert.doesNotMatch(describeProblem(problem), /\p{Cc}/u);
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
