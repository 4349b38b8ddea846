import { runInNewContext } from 'node:vm';
import type { Random } from '../support/random';
import { mutate } from './mutate';
import type { FuzzTarget } from './target';

const BATCH = 200;
/** A whole batch usually takes a hundredth of this. */
const HANG_MS = 5000;

export interface Outcome {
  runs: number;
  finding?: { input: Buffer; error: unknown };
}

/** Mutates inputs until `isDone`, and keeps for further mutation each after which `grew` says so. */
export function fuzz(
  target: FuzzTarget,
  random: Random,
  grew: () => boolean,
  isDone: (runs: number) => boolean,
): Outcome {
  const corpus: Buffer[] = target.seeds.map((seed) => Buffer.from(seed));
  let input: Buffer = Buffer.of();
  let runs = 0;
  const batch = (): void => {
    do {
      input =
        runs < target.seeds.length ? corpus[runs]! : mutate(random.pick(corpus), random.pick(corpus), random);
      target.check(input);
      if (grew()) corpus.push(input);
    } while (++runs % BATCH !== 0);
  };
  try {
    // Unlike a timer, this can interrupt a loop or a regular expression.
    while (!isDone(runs)) runInNewContext('batch()', { batch }, { timeout: HANG_MS });
    return { runs };
  } catch (error) {
    return { runs, finding: { input, error } };
  }
}
