/**
 * A fingerprint of a set of texts, in any order. Digests of disjoint sets add up to that of their union,
 * so a large section's digest comes from those of its unchanged parts. It notices accidents, not forgery.
 */
export type Digest = number;

export const EMPTY_DIGEST: Digest = 0;
const MODULUS = 2 ** 48;

let words = new Int32Array(256);
let bytes = Buffer.from(words.buffer);

/** Four characters at a time: a plugin that has just started hashes a quarter of a million, unoptimised. */
export function digestOf(text: string): Digest {
  const count = (text.length >> 2) + 1;
  if (count > words.length) bytes = Buffer.from((words = new Int32Array(count * 2)).buffer);
  words[count - 1] = 0;
  bytes.write(text, 'latin1');
  let low = text.length;
  let high = 0x1e3779b9;
  for (let index = 0; index < count; index++) {
    low = Math.imul(low ^ (low >>> 15) ^ (words[index] ?? 0), 0x2c1b3c6d);
    high = Math.imul(high ^ (high >>> 13) ^ low, 0x297a2d39);
  }
  // Without these last rounds, swapping the ends of two texts could leave their sum as it was.
  low = Math.imul(low ^ (low >>> 15) ^ (high >>> 7), 0x2c1b3c6d);
  return ((low ^ (low >>> 16)) >>> 0) * 2 ** 16 + (high >>> 16);
}

export function addDigests(a: Digest, b: Digest): Digest {
  return (a + b) % MODULUS;
}

export function subtractDigests(a: Digest, b: Digest): Digest {
  return (a + MODULUS - b) % MODULUS;
}

export function digestOfAll(texts: Iterable<string>): Digest {
  let digest = EMPTY_DIGEST;
  for (const text of texts) digest = addDigests(digest, digestOf(text));
  return digest;
}
