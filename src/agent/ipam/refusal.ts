import type { PodAddressInfo } from '../../diagnosis/objects/pod-address';
import { describeHolder, describeReservation } from '../../model/api/pod-address';
import { type Address, formatAddress } from '../../model/net/address';
import { type PodRange, sizeOfRange } from '../../model/npwg/ipam-config';

/** Why a pod gets no address. The message has the cause and the cure. */
export class Refusal extends Error {
  constructor(
    readonly outcome: 'full' | 'taken' | 'try-later',
    message: string,
  ) {
    super(message);
  }
}

export function rangeFull(range: PodRange): Refusal {
  return new Refusal(
    'full',
    `it is full: all its ${sizeOfRange(range)} addresses are taken. Widen the range in the attachment, or delete pods that use it. ` +
      '"kubectl get podaddresses" shows who holds them',
  );
}

/** The pod's owner reads this in an Event, and learns no name from another namespace. */
export function addressTaken(
  address: Address,
  object: PodAddressInfo | undefined,
  namespace?: string,
): Refusal {
  const holder = object?.holders.find((each) => each.namespace === namespace);
  const reservation = object?.reservedFor?.namespace === namespace ? object?.reservedFor : undefined;
  const state = holder
    ? `held by ${describeHolder(holder)}`
    : reservation
      ? `reserved for ${describeReservation(reservation)}`
      : 'in use';
  return new Refusal(
    'taken',
    `the pod asks for ${formatAddress(address)}, which is ${state}. Ask for another, or wait until it is freed`,
  );
}

export function stillHeld({ address, holders }: PodAddressInfo): Refusal {
  return new Refusal(
    'try-later',
    `the pod's address ${formatAddress(address)} is still held by ${holders.map(describeHolder).join(' and ')}. ` +
      'It passes on when that has stopped. If its node is off for good, delete the Node, or taint it node.kubernetes.io/out-of-service',
  );
}
