import { progress } from './progress';

export interface Repeats {
  /** Runs whose results are dropped. */
  readonly warmUp: number;
  readonly least: number;
  readonly most: number;
  /** Once it has `least` results, it stops after this long. */
  readonly budgetMs: number;
}

export const QUICK: Repeats = { warmUp: 2, least: 3, most: 10, budgetMs: 2000 };

/** `once` is told how many runs came before it. */
export async function repeat<T>(
  label: string,
  plan: Repeats,
  once: (run: number) => Promise<T>,
): Promise<T[]> {
  const results: T[] = [];
  for (let run = 0; run < plan.warmUp; run++) {
    progress(`${label}: warming up`);
    await once(run);
  }
  const deadline = performance.now() + plan.budgetMs;
  while (results.length < plan.least || (results.length < plan.most && performance.now() < deadline)) {
    progress(`${label}: sample ${results.length + 1}`);
    results.push(await once(plan.warmUp + results.length));
  }
  return results;
}

/** The results keep the items' order. */
export async function inParallel<T, R>(
  items: readonly T[],
  width: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  const worker = async (): Promise<void> => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: width }, worker));
  return results;
}

/** Every other round goes backwards, so that a drift of the machine favours nobody. */
export function alternating<T>(round: number, contenders: readonly T[]): readonly T[] {
  return round % 2 === 0 ? contenders : contenders.toReversed();
}
