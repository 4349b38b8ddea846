import { digestOf } from '../digest';

/**
 * Gives each key a number below `count` of its own. It comes from the key's hash, so that it stays the
 * same across restarts. Where two collide, one that `held` it keeps it, and else the earlier gets it.
 * Keys for which no number is left get none.
 */
export function numberKeys(
  keys: readonly string[],
  count: number,
  held: ReadonlyMap<string, number> = new Map(),
): Map<string, number> {
  const numbers = new Map(
    [...held].filter(([key, number]) => keys.includes(key) && number >= 0 && number < count),
  );
  const taken = new Set(numbers.values());
  for (const key of keys) {
    if (numbers.has(key) || taken.size >= count) continue;
    let number = digestOf(key) % count;
    while (taken.has(number)) number = (number + 1) % count;
    taken.add(number);
    numbers.set(key, number);
  }
  return numbers;
}
