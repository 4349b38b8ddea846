import { digestOf } from '../digest';

/**
 * Gives each key a number below `count` of its own. It comes from the key's hash, so that it stays the
 * same while other keys come and go, and across restarts. Keys beyond `count` get none.
 */
export function numberKeys(keys: Iterable<string>, count: number): Map<string, number> {
  const numbers = new Map<string, number>();
  const taken = new Set<number>();
  for (const key of [...new Set(keys)].sort().slice(0, count)) {
    let number = digestOf(key) % count;
    while (taken.has(number)) number = (number + 1) % count;
    taken.add(number);
    numbers.set(key, number);
  }
  return numbers;
}
