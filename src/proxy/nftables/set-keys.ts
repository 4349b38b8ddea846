import { hexOf } from '../../linux/hex';
import type { Address, Family } from '../../model/net/address';
import { PROTOCOL_NUMBER } from '../../model/net/protocol';
import type { SectionName } from '../section';
import type { PortNumber } from '../services/service';
import { TABLE } from './netlink/constants';
import { ctOriginal, destinationPort, ip, meta, type Operand } from './netlink/expressions';
import { Field, type FieldType, type NftTable } from './netlink/objects';

/** Each section has a table in each family. A pod has either Services or a gateway's rules, so those two share one. */
export function tableFor(section: SectionName, family: Family): NftTable {
  return { family, name: section === 'return-paths' ? `${TABLE}-return` : TABLE };
}

/** Which of a section's plans. */
export interface PlanKey {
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

export function setName(set: ServiceSet | 'sources', { slot }: Pick<PlanKey, 'slot'>): string {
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
export function portKey(address: Address | '', { protocol, port }: PortNumber): string {
  return `${address}${hexOf(PROTOCOL_NUMBER[protocol], 1)}000000${hexOf(port, 2)}0000`;
}
