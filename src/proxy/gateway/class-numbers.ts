import { digestOf } from '../digest';

/**
 * Gives each key a number below `count` of its own. It comes from the key's hash, so that it stays the
 * same across restarts. Where two collide, the earlier gets it. Keys for which no number is left get none.
 */
export function numberKeys(keys: readonly string[], count: number): Map<string, number> {
  const numbers = new Map<string, number>();
  const taken = new Set<number>();
  for (const key of keys) {
    if (numbers.has(key) || taken.size >= count) continue;
    let number = digestOf(key) % count;
    while (taken.has(number)) number = (number + 1) % count;
    taken.add(number);
    numbers.set(key, number);
  }
  return numbers;
}
