import type { AddressHolder, Reservation } from '../../../model/api/pod-address';

/** One thing that an address is. Several networks may each have it. */
export interface AddressFinding {
  readonly kind:
    | 'held'
    | 'reserved'
    | 'free'
    | 'in-range'
    | 'excluded'
    | 'router'
    | 'pod'
    | 'guest'
    | 'refused'
    | 'balancer'
    | 'pool'
    | 'cluster-ip';
  /** A sentence without its full stop. */
  readonly summary: string;
  readonly holders?: readonly AddressHolder[];
  readonly reservedFor?: Reservation;
  /** Of a pod that has the address without a PodAddress, or a guest's launcher, as are `interface` and `node`. */
  readonly pod?: string;
  readonly interface?: string;
  readonly node?: string;
  readonly ranges?: readonly string[];
  readonly networkName?: string;
  readonly attachments?: readonly string[];
  /** The object's name. */
  readonly podAddress?: string;
  readonly services?: readonly string[];
  readonly claim?: string;
  readonly balancer?: string;
  readonly pools?: readonly string[];
}
