/**
 * Puts `wanted` in an order that differs from `previous` as little as can be. The kernel picks a backend by
 * its position, so each one that moves is written again in every pod. Newcomers take the places of those that
 * left, and the last ones fill any gap that remains. With no `previous`, the result is sorted.
 */
export function keepPositions(previous: readonly string[], wanted: Iterable<string>): string[] {
  const unplaced = new Set(wanted);
  const count = unplaced.size;
  const stayers = previous.map((item) => (unplaced.delete(item) ? item : undefined));
  const movers = [...stayers.slice(count).filter((item) => item !== undefined), ...[...unplaced].sort()];
  let next = 0;
  return Array.from({ length: count }, (_, index) => stayers[index] ?? movers[next++] ?? '');
}
