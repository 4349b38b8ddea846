import type { Address, Family } from '../../model/net/address';
import { type PortNumber, PROTOCOL_NUMBER } from '../services/service';
import { ctOriginal, destinationPort, ip, meta, type Operand } from './netlink/expressions';
import { Field, type FieldType, hexOf } from './netlink/objects';

/** Which of a pod's tables, and which of its networks. */
export interface Place {
  readonly family: Family;
  readonly slot: number;
}

/** The sets whose elements follow the Services. */
export const SERVICE_SETS = [
  'vips',
  'services',
  'backends',
  'addresses',
  'targets',
  'timeouts',
  'outside',
  'refused',
] as const;
export type ServiceSet = (typeof SERVICE_SETS)[number];

export function setName(set: ServiceSet | 'sources', { slot }: Pick<Place, 'slot'>): string {
  return `${set}-${slot}`;
}

export function portFields(family: Family): FieldType[] {
  return [Field[family], Field.protocol, Field.port];
}

export function portOperands(family: Family): Operand[] {
  return [ip(family, 'daddr'), meta('l4proto'), destinationPort];
}

/** The same for a packet that has been translated. */
export function originalPortOperands(family: Family): Operand[] {
  return [ctOriginal(family, 'daddr'), meta('l4proto'), ctOriginal(family, 'port')];
}

/** What `portOperands` load for a packet to this port: each field is padded to a whole register. */
export function portKey(address: Address, { protocol, port }: PortNumber): string {
  return `${address}${hexOf(PROTOCOL_NUMBER[protocol], 1)}000000${hexOf(port, 2)}0000`;
}
