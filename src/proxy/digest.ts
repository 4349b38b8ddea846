/**
 * A fingerprint of a set of facts, in any order. Digests of disjoint sets add up to that of their union,
 * so a large plan's digest comes from those of its unchanged parts. It notices accidents, not forgery.
 */
export type Digest = number;

export const EMPTY_DIGEST: Digest = 0;
const MODULUS = 2 ** 48;

export function digestOf(fact: string): Digest {
  let low = 0x811c9dc5;
  let high = 0x9e3779b9;
  for (let index = 0; index < fact.length; index++) {
    low = Math.imul(low ^ fact.charCodeAt(index), 0x01000193);
    high = Math.imul(high ^ (low >>> 13), 0x85ebca6b);
  }
  return (low >>> 0) * 2 ** 16 + (high >>> 16);
}

export function addDigests(a: Digest, b: Digest): Digest {
  return (a + b) % MODULUS;
}

export function digestOfAll(facts: Iterable<string>): Digest {
  let digest = EMPTY_DIGEST;
  for (const fact of facts) digest = addDigests(digest, digestOf(fact));
  return digest;
}
