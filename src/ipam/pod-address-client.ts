import { createHash } from 'node:crypto';
import { type PodAddressInfo, trimPodAddress } from '../diagnosis/objects/pod-address';
import { isApiError } from '../kube/api-error';
import type { KubeClient } from '../kube/client';
import type { Informer } from '../kube/informer';
import type { PodAddressObject } from '../kube/objects';
import { Resources } from '../kube/resources';
import { Label } from '../model/api/names';
import {
  type AddressHolder,
  type NamedAddress,
  podAddressName,
  type Reservation,
  reservationKeyOf,
} from '../model/api/pod-address';
import { formatPrefix } from '../model/net/address';

export type NewHolder = Omit<AddressHolder, 'since'>;

export interface NewPodAddress extends NamedAddress {
  readonly prefixLength: number;
  /** Absent for an address that is only reserved. */
  readonly holder?: NewHolder;
  readonly reservedFor?: Reservation;
}

/** Reads and writes PodAddresses. A change fails with `Conflict` unless the object is still as it was read. */
export class PodAddressClient {
  constructor(
    private readonly client: KubeClient,
    private readonly cache: Informer<PodAddressInfo, PodAddressObject>,
  ) {}

  async read(named: NamedAddress, signal: AbortSignal): Promise<PodAddressInfo | undefined> {
    const object = await this.client.get(Resources.podAddresses, { name: podAddressName(named) }, signal);
    return object && trimPodAddress(object);
  }

  /** The API server looks at every PodAddress for this. */
  async readReserved(reservation: Reservation, signal: AbortSignal): Promise<PodAddressInfo[]> {
    const labelSelector = `${Label.Reservation}=${labelOf(reservation)}`;
    return (await this.client.list(Resources.podAddresses, { labelSelector }, signal))
      .flatMap((object) => trimPodAddress(object) ?? [])
      .filter((object) => isReservedFor(object, reservation));
  }

  /** Resolves to whether the address was free. */
  async create(wanted: NewPodAddress, signal: AbortSignal): Promise<boolean> {
    const { address, prefixLength: length, holder, reservedFor } = wanted;
    const metadata = {
      name: podAddressName(wanted),
      labels: reservedFor && { [Label.Reservation]: labelOf(reservedFor) },
    };
    const holders = holder ? [stamped(holder)] : [];
    const spec = { address: formatPrefix({ address, length }), holders, reservedFor };
    try {
      this.cache.wrote(await this.client.create(Resources.podAddresses, { metadata, spec }, signal));
      return true;
    } catch (error) {
      if (isApiError(error, 'AlreadyExists')) return false;
      throw error;
    }
  }

  /** Adds the holder, or renews it. */
  hold(object: PodAddressInfo, holder: NewHolder, signal: AbortSignal): Promise<void> {
    const others = object.holders.filter((each) => !isSameHolder(each, holder));
    return this.#setHolders(object, [...others, stamped(holder)], signal);
  }

  /** With its last holder the address is freed, unless it is reserved. */
  async release(object: PodAddressInfo, holder: NewHolder, signal: AbortSignal): Promise<void> {
    const left = object.holders.filter((each) => !isSameHolder(each, holder));
    if (left.length === object.holders.length) return;
    await (left.length > 0 || object.reservedFor
      ? this.#setHolders(object, left, signal)
      : this.free(object, signal));
  }

  async free(object: PodAddressInfo, signal: AbortSignal): Promise<void> {
    await this.client.delete(Resources.podAddresses, object, signal);
    this.cache.deleted(object);
  }

  async #setHolders(
    object: PodAddressInfo,
    holders: readonly AddressHolder[],
    signal: AbortSignal,
  ): Promise<void> {
    const { name, uid, resourceVersion } = object;
    const patch = { metadata: { uid, resourceVersion }, spec: { holders } };
    this.cache.wrote(await this.client.patch(Resources.podAddresses, { name }, patch, signal));
  }
}

export function isSameHolder(a: NewHolder, b: NewHolder): boolean {
  return a.node === b.node && a.namespace === b.namespace && a.uid === b.uid && a.interface === b.interface;
}

export function isReservedFor(
  { reservedFor }: PodAddressInfo,
  reservation: Reservation | undefined,
): boolean {
  return !!reservedFor && !!reservation && reservationKeyOf(reservedFor) === reservationKeyOf(reservation);
}

function stamped(holder: NewHolder): AddressHolder {
  return { ...holder, since: new Date().toISOString() };
}

/** A label's value is too short for the names. */
function labelOf(reservation: Reservation): string {
  return createHash('sha256').update(reservationKeyOf(reservation)).digest('hex').slice(0, 32);
}
