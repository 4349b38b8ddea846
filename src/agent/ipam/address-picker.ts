import { type NamedAddress, podAddressName } from '../../model/api/pod-address';
import type { Address } from '../../model/net/address';
import { isInRange, type PodRange, rangeKeyOf } from '../../model/npwg/ipam-config';
import type { AgentCaches } from '../view/caches';
import { FreeAddresses } from './free-addresses';
import type { FreedHistory } from './freed-history';

/** How long after losing an address to another node this one keeps choosing at random. */
const CONTENTION_MS = 10_000;

interface RangeState {
  readonly range: PodRange;
  readonly free: FreeAddresses;
  contendedUntilMs: number;
}

/** Chooses which address to try. Only creating its PodAddress decides, so a cache that lags costs another try. */
export class AddressPicker {
  readonly #ranges = new Map<string, RangeState>();
  /** The names of those that this node is trying. */
  readonly #trying = new Set<string>();

  constructor(
    private readonly caches: AgentCaches,
    private readonly history: FreedHistory,
  ) {
    caches.podAddresses.onChange((before, after) => {
      const named = after ?? before;
      for (const { range, free } of this.#ranges.values()) {
        if (!named || !isInRange(range, named)) continue;
        if (after) free.noteTaken(named.address);
        else free.noteFreed(named.address);
      }
    });
    caches.attachments.onChange((before) => {
      for (const range of before?.ipam.podRanges ?? []) this.#ranges.delete(rangeKeyOf(range));
    });
  }

  /** Offers addresses to `create` until it takes one, which is the result. Gives `undefined` if none is left. */
  async pick(
    range: PodRange,
    isAvailable: (address: Address) => boolean,
    create: (address: Address) => Promise<boolean>,
  ): Promise<Address | undefined> {
    const state = this.#stateOf(range);
    const nameOf = (address: Address): string => podAddressName({ networkName: range.networkName, address });
    const lost = new Set<Address>();
    const isFree = (address: Address): boolean => {
      const name = nameOf(address);
      return (
        !this.caches.podAddresses.get(name) &&
        !this.#trying.has(name) &&
        !lost.has(address) &&
        isAvailable(address)
      );
    };
    for (;;) {
      const address = state.free.next(isFree, performance.now() < state.contendedUntilMs);
      if (address === undefined) return undefined;
      this.#trying.add(nameOf(address));
      if (await create(address).finally(() => this.#trying.delete(nameOf(address)))) return address;
      lost.add(address);
      state.contendedUntilMs = performance.now() + CONTENTION_MS;
    }
  }

  #stateOf(range: PodRange): RangeState {
    const known = this.#ranges.get(rangeKeyOf(range));
    if (known) return known;
    const within = (all: readonly NamedAddress[]): Address[] =>
      all.flatMap((named) => (isInRange(range, named) ? named.address : []));
    const use = { taken: within(this.caches.podAddresses.values()), freed: within(this.history.addresses()) };
    const state = { range, free: new FreeAddresses(range.parts, use), contendedUntilMs: 0 };
    this.#ranges.set(rangeKeyOf(range), state);
    return state;
  }
}
