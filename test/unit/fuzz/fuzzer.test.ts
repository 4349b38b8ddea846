import { fuzz } from '../../fuzz/fuzzer';
import { ofText } from '../../fuzz/target';
import { TARGETS } from '../../fuzz/targets';
import { Random } from '../../support/random';

test.each(Object.entries(TARGETS))('%s survives a few mutations of its seeds', (name, target) => {
  expect(
    fuzz(
      target,
      new Random(1, name),
      () => false,
      (runs) => runs >= 200,
    ),
  ).toEqual({ runs: 200 });
});

test('guidance finds an input that blind mutation misses', () => {
  const secret = '(@!=)';
  let [depth, deepest] = [0, 0];
  const target = ofText(['abc'], (text) => {
    for (depth = 0; depth < secret.length && text[depth] === secret[depth];) depth++;
    if (depth === secret.length) throw new Error('found');
  });
  const grew = () => depth > deepest && Boolean((deepest = depth));
  const search = (guide) => fuzz(target, new Random(1, ''), guide, (runs) => runs >= 30_000).finding;
  expect(search(grew).input.toString()).toContain(secret);
  expect(search(() => false)).toBeUndefined();
});
