import { hexOf } from '../../../linux/hex';
import { FAMILY_NUMBER } from '../../../linux/address-family';
import type { Writer } from '../../../linux/netlink/writer';
import { ADDRESS_BYTES, type Family } from '../../../model/net/address';
import {
  NFTA_BITWISE,
  NFTA_CMP,
  NFTA_COUNTER,
  NFTA_CT,
  NFTA_DYNSET,
  NFTA_EXPR,
  NFTA_HASH,
  NFTA_IMMEDIATE,
  NFTA_LIST_ELEM,
  NFTA_LOOKUP,
  NFTA_META,
  NFTA_NG,
  NFTA_PAYLOAD,
  NFTA_REJECT,
} from './constants';
import { type Data, type Expression, hostWord, type NftVerdict, writeData } from './objects';

const VERDICT_REGISTER = 0;
export const FIRST_REGISTER = 8; // NFT_REG32_00. Each holds four bytes, and a longer value spills into the next.
const PAYLOAD_BASE = { link: 0, network: 1, transport: 2 } as const;
const META_KEY = { protocol: 1, priority: 2, mark: 3, iif: 4, oif: 5, nfproto: 15, l4proto: 16 } as const;
const CT_KEY = { state: 0, direction: 1, status: 2, mark: 3 } as const;
const CT_ADDRESS_KEY = { IPv4: { saddr: 19, daddr: 20 }, IPv6: { saddr: 21, daddr: 22 } } as const;
const CT_DESTINATION_PORT_KEY = 12;
const CMP = { EQ: 0, NEQ: 1, LTE: 3, GTE: 5 } as const;
const REJECT = { ICMP_UNREACH: 0, TCP_RST: 1 } as const;
const PORT_UNREACHABLE = { IPv4: 3, IPv6: 4 } as const;
const ADDRESS_OFFSET = { IPv4: { saddr: 12, daddr: 16 }, IPv6: { saddr: 8, daddr: 24 } } as const;
const NFT_LOOKUP_F_INV = 1;
const NFT_NG_RANDOM = 1;
const NFT_DYNSET_OP_UPDATE = 1;

export const CT_STATE = { invalid: 0x1, established: 0x2, related: 0x4, new: 0x8 } as const;
export const CT_DIRECTION = { original: '00', reply: '01' } as const;

/** Something of a packet that a rule can load into registers. */
export interface Operand {
  readonly words: number;
  load(writer: Writer, register: number): void;
}

/** An operand that a rule can also set. */
export interface Mark extends Operand {
  store(writer: Writer, register: number): void;
}

/** Writes an expression whose attributes are the given numbers, followed by whatever `rest` adds. */
export function expression(
  writer: Writer,
  name: string,
  numbers: Record<number, number>,
  rest?: () => void,
): void {
  const element = writer.beginNested(NFTA_LIST_ELEM);
  writer.string(NFTA_EXPR.NAME, name);
  const data = writer.beginNested(NFTA_EXPR.DATA);
  for (const [type, value] of Object.entries(numbers)) writer.be32(Number(type), value);
  rest?.();
  writer.endNested(data);
  writer.endNested(element);
}

function payload(base: keyof typeof PAYLOAD_BASE, offset: number, bytes: number): Operand {
  const { DREG, BASE, OFFSET, LEN } = NFTA_PAYLOAD;
  return {
    words: Math.ceil(bytes / 4),
    load: (writer, register) =>
      expression(writer, 'payload', {
        [DREG]: register,
        [BASE]: PAYLOAD_BASE[base],
        [OFFSET]: offset,
        [LEN]: bytes,
      }),
  };
}

function keyed(name: string, { DREG, KEY, SREG }: typeof NFTA_META | typeof NFTA_CT, key: number): Mark {
  return {
    words: 1,
    load: (writer, register) => expression(writer, name, { [DREG]: register, [KEY]: key }),
    store: (writer, register) => expression(writer, name, { [SREG]: register, [KEY]: key }),
  };
}

export function ip(family: Family, field: 'saddr' | 'daddr'): Operand {
  return payload('network', ADDRESS_OFFSET[family][field], ADDRESS_BYTES[family]);
}

export const sourcePort = payload('transport', 0, 2);
export const destinationPort = payload('transport', 2, 2);
export const tcpFlags = payload('transport', 13, 1);
export const icmpType = payload('transport', 0, 1);
export const sourceMac = payload('link', 6, 6);

export function meta(key: keyof typeof META_KEY): Mark {
  return keyed('meta', NFTA_META, META_KEY[key]);
}

export function ct(key: keyof typeof CT_KEY): Mark {
  return keyed('ct', NFTA_CT, CT_KEY[key]);
}

/** A field of the connection's first packet, before it was translated. */
export function ctOriginal(family: Family, field: 'saddr' | 'daddr' | 'port'): Operand {
  const key = field === 'port' ? CT_DESTINATION_PORT_KEY : CT_ADDRESS_KEY[family][field];
  return {
    words: field === 'port' ? 1 : ADDRESS_BYTES[family] / 4,
    load: (writer, register) =>
      expression(writer, 'ct', { [NFTA_CT.DREG]: register, [NFTA_CT.KEY]: key }, () =>
        writer.hex(NFTA_CT.DIRECTION, CT_DIRECTION.original),
      ),
  };
}

/** A uniform pick from 0 to `count - 1`. */
export function random(count: number): Operand {
  const { DREG, MODULUS, TYPE } = NFTA_NG;
  return {
    words: 1,
    load: (writer, register) =>
      expression(writer, 'numgen', { [DREG]: register, [MODULUS]: count, [TYPE]: NFT_NG_RANDOM }),
  };
}

/** From 0 to `count - 1`, and the same in every namespace. */
export function hashOf(operand: Operand, count: number): Operand {
  const { SREG, DREG, LEN, MODULUS, SEED } = NFTA_HASH;
  const numbers = { [LEN]: operand.words * 4, [MODULUS]: count, [SEED]: 0 };
  return {
    words: 1,
    load(writer, register) {
      operand.load(writer, register);
      expression(writer, 'hash', { [SREG]: register, [DREG]: register, ...numbers });
    },
  };
}

/** `operand & mask ^ xor`, both given as hex. */
export function masked(operand: Operand, mask: string, xor = '0'.repeat(mask.length)): Operand {
  const { SREG, DREG, LEN, MASK, XOR } = NFTA_BITWISE;
  return {
    words: operand.words,
    load(writer, register) {
      operand.load(writer, register);
      expression(writer, 'bitwise', { [SREG]: register, [DREG]: register, [LEN]: mask.length / 2 }, () => {
        writeData(writer, MASK, mask);
        writeData(writer, XOR, xor);
      });
    },
  };
}

function compare(operand: Operand, operator: number, value: string): Expression {
  return (writer) => {
    operand.load(writer, FIRST_REGISTER);
    const numbers = { [NFTA_CMP.SREG]: FIRST_REGISTER, [NFTA_CMP.OP]: operator };
    expression(writer, 'cmp', numbers, () => writeData(writer, NFTA_CMP.DATA, value));
  };
}

export function equals(operand: Operand, value: string): Expression {
  return compare(operand, CMP.EQ, value);
}

export function differs(operand: Operand, value: string): Expression {
  return compare(operand, CMP.NEQ, value);
}

/** Both ends included. For operands in network order. */
export function between(operand: Operand, first: string, last: string): Expression {
  if (first === last) return equals(operand, first);
  return (writer) =>
    [compare(operand, CMP.GTE, first), compare(operand, CMP.LTE, last)].forEach((each) => each(writer));
}

/** For a table of both families. */
export function isFamily(family: Family): Expression {
  return equals(meta('nfproto'), hexOf(FAMILY_NUMBER[family], 1));
}

export function counter(packets: number): Expression {
  return (writer) => expression(writer, 'counter', {}, () => writer.be64(NFTA_COUNTER.PACKETS, packets));
}

export function hasAnyBit(operand: Operand, bits: string): Expression {
  return differs(masked(operand, bits), '0'.repeat(bits.length));
}

/** Sets the bits of `mask` to those of `value`, and keeps the others. */
export function setBits(mark: Mark, mask: number, value: number): Expression {
  return (writer) => {
    masked(mark, hostWord(~mask), hostWord(value)).load(writer, FIRST_REGISTER);
    mark.store(writer, FIRST_REGISTER);
  };
}

/** Returns the first register that is still free. */
function loadAll(writer: Writer, operands: readonly Operand[], first: number): number {
  let register = first;
  for (const operand of operands) {
    operand.load(writer, register);
    register += operand.words;
  }
  return register;
}

export function lookup(
  key: readonly Operand[],
  set: string,
  more: Record<number, number> = {},
  register = FIRST_REGISTER,
): Expression {
  return (writer) => {
    loadAll(writer, key, register);
    const numbers = { [NFTA_LOOKUP.SREG]: register, ...more };
    expression(writer, 'lookup', numbers, () => writer.string(NFTA_LOOKUP.SET, set));
  };
}

export function isIn(key: readonly Operand[], set: string): Expression {
  return lookup(key, set);
}

export function isNotIn(key: readonly Operand[], set: string): Expression {
  return lookup(key, set, { [NFTA_LOOKUP.FLAGS]: NFT_LOOKUP_F_INV });
}

export function verdictFrom(key: readonly Operand[], map: string): Expression {
  return lookup(key, map, { [NFTA_LOOKUP.DREG]: VERDICT_REGISTER });
}

export function setFrom(mark: Mark, key: readonly Operand[], map: string): Expression {
  return (writer) => {
    lookup(key, map, { [NFTA_LOOKUP.DREG]: FIRST_REGISTER })(writer);
    mark.store(writer, FIRST_REGISTER);
  };
}

/** Adds the key to a timed map. If it is there, only its timer starts anew. */
export function remember(
  key: readonly Operand[],
  value: readonly Operand[],
  map: string,
  seconds: number,
): Expression {
  const { OP, SREG_KEY, SREG_DATA } = NFTA_DYNSET;
  return (writer) => {
    const valueRegister = loadAll(writer, key, FIRST_REGISTER);
    loadAll(writer, value, valueRegister);
    const numbers = { [OP]: NFT_DYNSET_OP_UPDATE, [SREG_KEY]: FIRST_REGISTER, [SREG_DATA]: valueRegister };
    expression(writer, 'dynset', numbers, () => {
      writer.string(NFTA_DYNSET.SET_NAME, map);
      writer.be64(NFTA_DYNSET.TIMEOUT, seconds * 1000);
    });
  };
}

export function immediate(writer: Writer, register: number, data: Data): void {
  expression(writer, 'immediate', { [NFTA_IMMEDIATE.DREG]: register }, () =>
    writeData(writer, NFTA_IMMEDIATE.DATA, data),
  );
}

export function verdict(decision: NftVerdict): Expression {
  return (writer) => immediate(writer, VERDICT_REGISTER, decision);
}

export const rejectWithReset: Expression = (writer) =>
  expression(writer, 'reject', { [NFTA_REJECT.TYPE]: REJECT.TCP_RST });

export function rejectAsUnreachable(family: Family): Expression {
  return (writer) =>
    expression(writer, 'reject', { [NFTA_REJECT.TYPE]: REJECT.ICMP_UNREACH }, () =>
      writer.binary(NFTA_REJECT.ICMP_CODE, [PORT_UNREACHABLE[family]]),
    );
}
