import { LinkLosses } from '../../../../src/controller/gateways/link-losses';

/** How many pods are deleted when each new one is scheduled by `place` and has a dead link. */
function replacements(deadLink, place) {
  const losses = new LinkLosses();
  for (let count = 0; count < 100; count++) {
    const gateway = { pod: { uid: `pod-${count}`, node: place(count), ready: false, deadLink } };
    losses.observe([gateway], 1, count);
    if (losses.replaceableSinceMs(gateway) === undefined) return count;
    losses.replaced(gateway);
  }
  return Infinity;
}

test.each([
  ['no-carrier', 1, 1],
  ['no-carrier', 3, 3],
  ['no-carrier', 1000, 8],
  ['removed', 1, 3],
  ['down', 1000, 8],
])('while every link is %s on %d nodes, %d pods are replaced', (state, nodes, expected) => {
  expect(replacements(state, (count) => `n${count % nodes}`)).toBe(expected);
});
