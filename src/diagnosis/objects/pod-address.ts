import type { PodAddressObject } from '../../kube/objects';
import {
  type AddressHolder,
  type NamedAddress,
  parsePodAddressName,
  type Reservation,
} from '../../model/api/pod-address';

export interface PodAddressInfo extends NamedAddress {
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  /** The address with its prefix length, as text. */
  readonly cidr: string;
  readonly holders: readonly AddressHolder[];
  readonly reservedFor?: Reservation;
}

export function trimPodAddress({ metadata, spec }: PodAddressObject): PodAddressInfo | undefined {
  const { name, uid, resourceVersion } = metadata;
  const named = parsePodAddressName(name);
  const { address: cidr, holders = [], reservedFor } = spec;
  return named && { ...named, name, uid, resourceVersion, cidr, holders, reservedFor };
}
