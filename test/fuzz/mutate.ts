import type { Random } from '../support/random';

const MAX_BYTES = 32_768;
const ODD_BYTES = [0, 1, 2, 3, 4, 5, 8, 10, 16, 20, 32, 127, 128, 129, 255];
const ODD_TEXTS = [
  ...'"\\,;:=@/%.-!()[]{} \n\0\x1b\u2028\ufeff',
  ...['::', '0x', '00', '../', '1e999', '::ffff:', '1.2.3.4', '__proto__', 'constructor'],
];
const ODD_VALUES = [
  ...[null, true, false, 0, -1, 0.5, 65_536, 1e300, '', ' ', [], {}, [[]], [null], [{}]],
  { toString: 1 },
  JSON.parse('{"__proto__":{"name":"x"}}'),
];

type Mutation = (input: Buffer, other: Buffer, random: Random) => Buffer;

function splice(input: Buffer, random: Random, removed: number, added: Buffer): Buffer {
  const at = random.below(input.length + 1);
  return Buffer.concat([input.subarray(0, at), added, input.subarray(at + removed)]);
}

function piece(input: Buffer, random: Random): Buffer {
  const at = random.below(input.length);
  return input.subarray(at, at + 1 + random.below(24));
}

/** Every place in a JSON text's value, as its parent and key. The first is the whole. */
function placesIn(input: Buffer): [Record<string, unknown>, string][] {
  const places: ReturnType<typeof placesIn> = [];
  try {
    JSON.parse(input.toString(), function (key, value) {
      places.unshift([this, key]);
      return value;
    });
    return places;
  } catch {
    return [];
  }
}

const ON_BYTES: Mutation[] = [
  (input, _, random) => splice(input, random, 1, Buffer.of(random.below(256))),
  (input, _, random) => splice(input, random, 1, Buffer.of(random.pick(ODD_BYTES))),
  (input, _, random) => splice(input, random, 1 + random.below(8), Buffer.of()),
  (input, _, random) => splice(input, random, random.below(2), Buffer.from(random.pick(ODD_TEXTS))),
  (input, other, random) => splice(input, random, random.below(4), piece(other, random)),
  (input, _, random) => input.subarray(0, random.below(input.length)),
  // Long runs find quadratic patterns and deep recursion.
  (input, _, random) => {
    const length = random.below(50) === 0 ? random.below(MAX_BYTES) : random.below(80);
    return input.length === 0 ? input : splice(input, random, 0, Buffer.alloc(length, piece(input, random)));
  },
];

/** Changes one value and keeps the text JSON, which a change of bytes seldom does. */
const onJson: Mutation = (input, other, random) => {
  const places = placesIn(input);
  if (places.length === 0) return random.pick(ON_BYTES)(input, other, random);
  const [parent, key] = random.pick(places);
  const [donor, donorKey] = random.pick(placesIn(other)) ?? [{}, ''];
  const old = parent[key];
  random.pick([
    () => (parent[key] = random.pick(ODD_VALUES)),
    () =>
      (parent[key] = random
        .pick(ON_BYTES)(Buffer.from(JSON.stringify(old).slice(1, -1)), other, random)
        .toString()),
    () => (parent[key] = donor[donorKey]),
    // A list's `length` takes only some values.
    () => (Array.isArray(parent) && donorKey === 'length' ? undefined : (parent[donorKey] = donor[donorKey])),
    () => (parent[key.toUpperCase()] = random.pick([old, donor[donorKey]])),
    () => delete parent[key],
  ])();
  return Buffer.from(JSON.stringify(places[0]![0]['']) ?? '');
};

/** Makes a few changes to `input`, taking material from `other`. */
export function mutate(input: Buffer, other: Buffer, random: Random): Buffer {
  let result = input;
  for (let count = 1 + random.below(3); count > 0; count--) {
    result = (random.below(3) === 0 ? random.pick(ON_BYTES) : onJson)(result, other, random);
  }
  return result.subarray(0, MAX_BYTES);
}
