import { Attributes } from '../netlink/reader';
import { encode, NLM_F, type Writer } from '../netlink/writer';
import type { Netns } from '../netns';

/** From linux/rtnetlink.h and linux/pkt_sched.h. */
const RTM = { NEWQDISC: 36, GETQDISC: 38, NEWTCLASS: 40, DELTCLASS: 41, GETTCLASS: 42 } as const;
const NLM_F_REPLACE = 0x100;
const TCMSG_BYTES = 20;
const TCMSG_OFFSET = { ifindex: 4, handle: 8, parent: 12 } as const;
const TCA = { KIND: 1, OPTIONS: 2, STATS: 3 } as const;
const TC_STATS_OFFSET = { bytes: 0, drops: 12, backlog: 32 } as const;
const TCA_HTB = { PARMS: 1, INIT: 2, RATE64: 6, CEIL64: 7 } as const;
const TC_H_ROOT = 0xffffffff;
const TC_HTB_PROTOVER = 3;
const TC_LINKLAYER_ETHERNET = 1;
const RATESPEC_RATE_OFFSET = 8;
const TICKS_PER_MS = 1e6 / 64;
const MAX_WORD = 0xffffffff;
/** Only classes that borrow use these, and ours don't. The kernel logs a warning for other values. */
const RATE_TO_QUANTUM = 10;
const QUANTUM_BYTES = 65536;

/** A class that neither lends nor borrows, with a queue of its own. */
export interface HtbClass {
  readonly handle: number;
  readonly bytesPerSecond: number;
  readonly burstMs: number;
  readonly queueBytes: number;
}

export function handleOf(major: number, minor: number): number {
  return major * 0x10000 + minor;
}

export function rootHandle(netns: Netns, linkIndex: number): number | undefined {
  return dump(netns, RTM.GETQDISC, linkIndex, (body) =>
    body.readUInt32LE(TCMSG_OFFSET.parent) === TC_H_ROOT ? body.readUInt32LE(TCMSG_OFFSET.handle) : undefined,
  )[0];
}

/** The packets that the link's root and all the queues below it have dropped. */
export function rootDrops(netns: Netns, linkIndex: number): number | undefined {
  return dump(netns, RTM.GETQDISC, linkIndex, (body) =>
    body.readUInt32LE(TCMSG_OFFSET.parent) === TC_H_ROOT
      ? new Attributes(body, TCMSG_BYTES)
          .binary(TCA.STATS, TC_STATS_OFFSET.drops + 4)
          ?.readUInt32LE(TC_STATS_OFFSET.drops)
      : undefined,
  )[0];
}

export interface ClassState {
  readonly bytesPerSecond: number;
  readonly sentBytes: number;
  readonly queuedBytes: number;
}

/** The link's HTB classes, by handle. */
export function listClasses(netns: Netns, linkIndex: number): Map<number, ClassState> {
  return new Map(dump(netns, RTM.GETTCLASS, linkIndex, decodeClass));
}

export function decodeClass(body: Buffer): [handle: number, ClassState] | undefined {
  const attributes = new Attributes(body, TCMSG_BYTES);
  const options = attributes.string(TCA.KIND) === 'htb' ? attributes.nested(TCA.OPTIONS) : undefined;
  const rate =
    options?.binary(TCA_HTB.RATE64, 8)?.readBigUInt64LE() ??
    options?.binary(TCA_HTB.PARMS, RATESPEC_RATE_OFFSET + 4)?.readUInt32LE(RATESPEC_RATE_OFFSET);
  if (rate === undefined) return undefined;
  const stats = attributes.binary(TCA.STATS, TC_STATS_OFFSET.backlog + 4);
  const state = {
    bytesPerSecond: Number(rate),
    sentBytes: Number(stats?.readBigUInt64LE(TC_STATS_OFFSET.bytes) ?? 0),
    queuedBytes: stats?.readUInt32LE(TC_STATS_OFFSET.backlog) ?? 0,
  };
  return [body.readUInt32LE(TCMSG_OFFSET.handle), state];
}

/** Replaces the link's root. It has no default class: a packet whose priority names none is sent at once. */
export function writeHtbRoot(writer: Writer, linkIndex: number, handle: number): void {
  writeObject(writer, RTM.NEWQDISC, [linkIndex, handle, TC_H_ROOT], 'htb', () =>
    writer.nested(TCA.OPTIONS, () =>
      writer.binary(TCA_HTB.INIT, words(TC_HTB_PROTOVER, RATE_TO_QUANTUM, 0, 0, 0)),
    ),
  );
}

/** Adds the class or changes it in place, which loses no packet. */
export function writeHtbClass(writer: Writer, linkIndex: number, htbClass: HtbClass): void {
  const { handle, bytesPerSecond, burstMs, queueBytes } = htbClass;
  const rate = [TC_LINKLAYER_ETHERNET << 8, 0, Math.min(bytesPerSecond, MAX_WORD)];
  const burst = burstMs * TICKS_PER_MS;
  const rate64 = words(bytesPerSecond % 2 ** 32, Math.floor(bytesPerSecond / 2 ** 32));
  writeObject(writer, RTM.NEWTCLASS, [linkIndex, handle, handleOf(handle >>> 16, 0)], 'htb', () =>
    writer.nested(TCA.OPTIONS, () => {
      writer.binary(TCA_HTB.PARMS, words(...rate, ...rate, burst, burst, QUANTUM_BYTES, 0, 0));
      writer.binary(TCA_HTB.RATE64, rate64);
      writer.binary(TCA_HTB.CEIL64, rate64);
    }),
  );
  writeObject(writer, RTM.NEWQDISC, [linkIndex, handleOf(handle & 0xffff, 0), handle], 'bfifo', () =>
    writer.u32(TCA.OPTIONS, queueBytes),
  );
}

export function writeDeleteClass(writer: Writer, linkIndex: number, handle: number): void {
  writer.message(RTM.DELTCLASS, 0, () => writer.raw(words(0, linkIndex, handle, 0, 0)));
}

function writeObject(
  writer: Writer,
  type: number,
  place: readonly [linkIndex: number, handle: number, parent: number],
  kind: string,
  options: () => void,
): void {
  writer.message(type, NLM_F.CREATE | NLM_F_REPLACE, () => {
    writer.raw(words(0, ...place, 0));
    writer.string(TCA.KIND, kind);
    options();
  });
}

function dump<T>(
  netns: Netns,
  type: number,
  linkIndex: number,
  decode: (body: Buffer) => T | undefined,
): T[] {
  const request = encode((writer) =>
    writer.message(type, NLM_F.DUMP, () => writer.raw(words(0, linkIndex, 0, 0, 0))),
  );
  return netns.route.query('list traffic control', request, (body) =>
    body.readUInt32LE(TCMSG_OFFSET.ifindex) === linkIndex ? decode(body) : undefined,
  );
}

function words(...values: readonly number[]): Buffer {
  return Buffer.from(Uint32Array.from(values).buffer);
}
