import type { Address } from '../../model/net/address';
import { addressAt, type AddressRange, numberOf, without } from '../../model/net/address-range';

/** Nodes that allocate at once choose among this many, so that they seldom choose the same. */
const CONTENDED_CHOICES = 256;
/** In a large range, older ones are found again by the next search. */
export const MAX_FREED = 16_384;

export interface KnownUse {
  /** Those that have a PodAddress. */
  readonly taken: Iterable<Address>;
  /** Oldest first. */
  readonly freed: Iterable<Address>;
}

/**
 * Proposes the addresses of one range: those never used first, then those that were freed, longest ago first.
 * It keeps no bitmap, and searches the range again only when it has nothing else, so a proposal's cost depends
 * neither on the range's size nor on how much of it is taken.
 */
export class FreeAddresses {
  #unsearched: AddressRange[];
  /** Found by the search, and not yet proposed. */
  readonly #found: Address[] = [];
  readonly #freed: Set<Address>;

  constructor(
    private readonly parts: readonly AddressRange[],
    { taken, freed }: KnownUse,
    private readonly random: () => number = Math.random,
  ) {
    // A gap below the highest was most likely freed, before this node looked.
    let highest = -1n;
    for (const address of taken) if (numberOf(address) > highest) highest = numberOf(address);
    const above = parts.flatMap((part) => without(part, [{ ...part, first: 0n, last: highest }]));
    const below = parts.flatMap((part) => without(part, [{ ...part, first: highest + 1n }]));
    this.#unsearched = [...above, ...below];
    this.#freed = new Set(freed);
  }

  noteTaken(address: Address): void {
    this.#freed.delete(address);
  }

  noteFreed(address: Address): void {
    this.#freed.delete(address);
    this.#freed.add(address);
    if (this.#freed.size > MAX_FREED) this.#freed.delete(this.#freed.values().next().value as Address);
  }

  /** Gives `undefined` if `isFree` holds for no address of the range. */
  next(isFree: (address: Address) => boolean, isContended: boolean): Address | undefined {
    const choices = isContended ? CONTENDED_CHOICES : 1;
    const address = this.#nextUnused(isFree, choices) ?? this.#nextFreed(isFree, choices);
    if (address) return address;
    // One that wasn't free when it was passed may be now, with no deletion to tell of it.
    this.#unsearched = [...this.parts];
    return this.#nextUnused(isFree, choices);
  }

  #nextUnused(isFree: (address: Address) => boolean, choices: number): Address | undefined {
    const isUnused = (address: Address): boolean => !this.#freed.has(address) && isFree(address);
    for (;;) {
      while (this.#found.length < choices) {
        const address = this.#advance();
        if (address === undefined) break;
        if (isUnused(address)) this.#found.push(address);
      }
      const [address] = this.#found.splice(this.#below(Math.min(choices, this.#found.length)), 1);
      if (address === undefined || isUnused(address)) return address;
    }
  }

  #advance(): Address | undefined {
    const [part] = this.#unsearched;
    if (part === undefined) return undefined;
    if (part.first < part.last) this.#unsearched[0] = { ...part, first: part.first + 1n };
    else this.#unsearched.shift();
    return addressAt(part.family, part.first);
  }

  #nextFreed(isFree: (address: Address) => boolean, choices: number): Address | undefined {
    while (this.#freed.size > 0) {
      let toSkip = this.#below(Math.min(choices, this.#freed.size / 2));
      for (const address of this.#freed) {
        if (toSkip-- > 0) continue;
        this.#freed.delete(address);
        if (isFree(address)) return address;
        break;
      }
    }
    return undefined;
  }

  #below(limit: number): number {
    return Math.floor(this.random() * limit);
  }
}
