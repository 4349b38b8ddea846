import type { PodAddressInfo } from '../../diagnosis/objects/pod-address';
import type { PodAddressClient } from '../../ipam/pod-address-client';
import { pause } from '../../kube/loops';
import { podKeyOf } from '../../model/api/pod-address';
import { type Address, formatAddress } from '../../model/net/address';
import { describeRange, givesAddress, isInRange, type PodRange } from '../../model/npwg/ipam-config';
import type { Allocated } from '../socket/protocol';
import type { AgentCaches } from '../view/caches';
import type { AddressPicker } from './address-picker';
import { addressTaken, rangeFull, stillHeld } from './refusal';
import { mayHold, type AddressRequester } from './requester';
import type { UnrecordedAddresses } from './unrecorded-addresses';

/** A pod's successor often starts a moment before its address is released. */
const RELEASE_WAIT_MS = 2000;
const RELEASE_POLL_MS = 100;
/** Shorter, as a full range is searched each time. */
const FULL_WAIT_MS = 500;

export interface AllocationTools {
  readonly caches: AgentCaches;
  readonly addresses: PodAddressClient;
  readonly picker: AddressPicker;
  readonly unrecorded: UnrecordedAddresses;
}

/** One ADD's way to an address of each range. */
export class Allocation {
  readonly #given: { readonly range: PodRange; readonly address: Address; readonly isNew: boolean }[] = [];
  #shared: true | undefined;

  constructor(
    private readonly tools: AllocationTools,
    private readonly requester: AddressRequester,
    private readonly signal: AbortSignal,
  ) {}

  /** `held` and `reserved` are what the cache shows the interface to hold, and to be kept for its pod. An error names the range. */
  async run(
    ranges: readonly PodRange[],
    requested: readonly (Address | null)[],
    cached: { readonly held: readonly PodAddressInfo[]; readonly reserved: readonly PodAddressInfo[] },
  ): Promise<Allocated> {
    const { reservedFor } = this.requester;
    const isCached = ranges.every((range) => cached.reserved.some((each) => isInRange(range, each)));
    // Otherwise a cache that lags would have the pod given another.
    const reserved =
      reservedFor && !isCached
        ? await this.tools.addresses.readReserved(reservedFor, this.signal)
        : cached.reserved;
    const earlier = [
      ...cached.held.filter((each) => mayHold(each, this.requester)),
      ...this.#usable(reserved),
    ];
    const claimed = this.requester.claimed.filter(
      (address) => !reserved.some((each) => each.address === address),
    );
    for (const [index, range] of ranges.entries()) {
      await this.#allocate(range, requested[index] ?? undefined, { earlier, claimed }).catch(
        async (cause: unknown) => {
          await this.#undo();
          throw new Error(describeRange(range), { cause });
        },
      );
    }
    return { addresses: this.#given.map(({ address }) => address), shared: this.#shared };
  }

  /** The interface's own come first. A StatefulSet's networks may have changed places, and its interfaces their names. */
  #usable(reserved: readonly PodAddressInfo[]): PodAddressInfo[] {
    const { uid, interface: ifname } = this.requester.holder;
    const isOwn = (each: PodAddressInfo): boolean => (each.reservedFor?.interface ?? ifname) === ifname;
    const sorted = reserved
      .filter(({ holders }) => !holders.some((each) => each.uid === uid && each.interface !== ifname))
      .sort((a, b) => a.address.localeCompare(b.address));
    return [...sorted.filter(isOwn), ...sorted.filter((each) => !isOwn(each) && each.holders.length === 0)];
  }

  async #allocate(
    range: PodRange,
    requested: Address | undefined,
    { earlier, claimed }: { earlier: readonly PodAddressInfo[]; claimed: readonly Address[] },
  ): Promise<void> {
    const isCandidate = (address: Address): boolean =>
      givesAddress(range, address) && !this.#given.some((given) => given.address === address);
    const own = earlier.find(
      (each) =>
        isInRange(range, each) && isCandidate(each.address) && each.address === (requested ?? each.address),
    );
    if (own && (await this.#takeOver(own))) {
      this.#given.push({ range, address: own.address, isNew: false });
      return;
    }
    const wanted = requested ?? claimed.find(isCandidate);
    const address = wanted ? await this.#createWanted(range, wanted) : await this.#createAny(range);
    this.#given.push({ range, address, isNew: true });
  }

  /** Resolves to false if the object is no longer this interface's. */
  async #takeOver(known: PodAddressInfo): Promise<boolean> {
    const { addresses } = this.tools;
    for (let waitedMs = 0; ; waitedMs += RELEASE_POLL_MS) {
      const object = await addresses.read(known, this.signal);
      if (object?.uid !== known.uid) return false;
      if (mayHold(object, this.requester)) {
        await addresses.hold(object, this.requester.holder, this.signal);
        if (object.holders.some(({ uid }) => uid !== this.requester.holder.uid)) this.#shared = true;
        return true;
      }
      if (waitedMs >= RELEASE_WAIT_MS) throw stillHeld(object);
      await pause(RELEASE_POLL_MS, this.signal);
    }
  }

  async #createWanted(range: PodRange, address: Address): Promise<Address> {
    const { holder } = this.requester;
    const isAvailable = await this.#availabilityIn(range);
    for (let waitedMs = 0; ; waitedMs += RELEASE_POLL_MS) {
      const object = await this.tools.addresses.read({ ...range, address }, this.signal);
      if (object && mayHold(object, this.requester) && (await this.#takeOver(object))) return address;
      if (!object && isAvailable(address) && (await this.#create(range, address))) return address;
      if (waitedMs >= RELEASE_WAIT_MS) {
        this.tools.unrecorded.doubt(range);
        throw addressTaken(address, object, holder.namespace);
      }
      await pause(RELEASE_POLL_MS, this.signal);
    }
  }

  async #createAny(range: PodRange): Promise<Address> {
    const { picker, unrecorded } = this.tools;
    const pick = async (): Promise<Address | undefined> =>
      picker.pick(range, await this.#availabilityIn(range), (address) => this.#create(range, address));
    const first = await pick();
    if (first) return first;
    unrecorded.doubt(range);
    await pause(FULL_WAIT_MS, this.signal);
    const second = await pick();
    if (second) return second;
    throw rangeFull(range);
  }

  /** Tells the addresses that are in use with no PodAddress to say so. */
  async #availabilityIn(range: PodRange): Promise<(address: Address) => boolean> {
    const { caches, unrecorded } = this.tools;
    const own = podKeyOf(this.requester.holder);
    const users = await unrecorded.of(range, this.signal);
    return (address) =>
      (users.get(address) ?? own) === own && !caches.poolAddresses.get(formatAddress(address));
  }

  #create({ networkName, subnet }: PodRange, address: Address): Promise<boolean> {
    const { holder, reservedFor } = this.requester;
    return this.tools.addresses.create(
      { networkName, address, prefixLength: subnet.length, holder, reservedFor },
      this.signal,
    );
  }

  /** A pod that waits for one range's address keeps no other's from pods that could start. */
  async #undo(): Promise<void> {
    const { addresses } = this.tools;
    for (const { range, address } of this.#given.filter(({ isNew }) => isNew)) {
      // What can't be released now goes with the pod.
      await addresses
        .read({ ...range, address }, this.signal)
        .then((object) => object && addresses.release(object, this.requester.holder, this.signal))
        .catch(() => undefined);
    }
  }
}
