import { hexOf } from '../../../linux/hex';
import type { Writer } from '../../../linux/netlink/writer';
import type { TableFamily } from '../../../linux/nfnetlink';
import { ADDRESS_BYTES, type Family } from '../../../model/net/address';
import { type HOOK, NFTA_DATA, NFTA_VERDICT, VERDICT } from './constants';

export interface NftTable<F extends TableFamily = Family> {
  readonly family: F;
  readonly name: string;
}

/** Writes one or more expressions of a rule. */
export type Expression = (writer: Writer) => void;

export interface NftRule {
  readonly expressions: readonly Expression[];
  /** Shown by `nft list`. ASCII, and ours: never text from a cluster's object. */
  readonly comment?: string;
}

export interface NftChain {
  readonly name: string;
  readonly base?: {
    readonly type: 'filter' | 'nat' | 'route';
    readonly hook: keyof typeof HOOK;
    readonly priority: number;
  };
  readonly rules: readonly NftRule[];
}

/** A field of a key or value. The kernel needs only the size; `nft list` prints by the number. */
export interface FieldType {
  readonly number: number;
  readonly bytes: number;
}

export const Field = {
  IPv4: { number: 7, bytes: ADDRESS_BYTES.IPv4 },
  IPv6: { number: 8, bytes: ADDRESS_BYTES.IPv6 },
  protocol: { number: 12, bytes: 1 },
  port: { number: 13, bytes: 2 },
  /** Typed as a mark, because nft 1.0.6 crashes on listing a plain integer. */
  index: { number: 19, bytes: 4 },
  link: { number: 20, bytes: 4 },
  trafficClass: { number: 23, bytes: 4 },
} as const satisfies Record<Family | 'protocol' | 'port' | 'index' | 'link' | 'trafficClass', FieldType>;

export interface NamedSet {
  readonly name: string;
  readonly key: readonly FieldType[];
  readonly value?: readonly FieldType[] | 'verdict';
  /** `timed`: rules add its elements, which expire. `intervals`: its elements are ranges. */
  readonly kind?: 'timed' | 'intervals';
  /** A hard cap, for which a set loads four times faster. */
  readonly capacity?: number;
}

/** A set that is given with all its elements, unlike those that follow the Services. */
export interface FilledSet extends NamedSet {
  /** A range's `value` is the first key after it, unless it reaches the end. */
  readonly elements: readonly (readonly [key: string, value?: Data])[];
}

export type NftVerdict =
  | { readonly code: 'accept' | 'drop' | 'return' }
  | { readonly code: 'goto' | 'jump'; readonly chain: string };

/** What a register or an element holds: bytes as hex, or a verdict. */
export type Data = string | NftVerdict;

/** Returns the offset of the bytes, where there are any. */
export function writeData(writer: Writer, type: number, data: Data): number {
  const start = writer.beginNested(type);
  let offset = start;
  if (typeof data === 'string') {
    offset = writer.hex(NFTA_DATA.VALUE, data);
  } else {
    const verdict = writer.beginNested(NFTA_DATA.VERDICT);
    writer.be32(NFTA_VERDICT.CODE, VERDICT[data.code]);
    if ('chain' in data) writer.string(NFTA_VERDICT.CHAIN, data.chain);
    writer.endNested(verdict);
  }
  writer.endNested(start);
  return offset;
}

/** Marks, states and link indexes sit in registers in host order. */
export function hostWord(value: number): string {
  return (
    hexOf(value & 0xff, 1) +
    hexOf((value >>> 8) & 0xff, 1) +
    hexOf((value >>> 16) & 0xff, 1) +
    hexOf(value >>> 24, 1)
  );
}
