import { FAMILY_NUMBER } from './address-family';
import { Attributes } from './netlink/reader';
import type { Writer } from './netlink/writer';

export const NFNL_SUBSYS = { CTNETLINK: 1, NFTABLES: 10 } as const;
const NFGENMSG_BYTES = 4;
const NFPROTO = { ...FAMILY_NUMBER, inet: 1, bridge: 7 } as const;

export type TableFamily = keyof typeof NFPROTO;

/** Starts a netfilter request, for `writer.endMessage` to finish. Without a family it is for all. */
export function beginNetfilterMessage(
  writer: Writer,
  subsystem: number,
  type: number,
  flags: number,
  family?: TableFamily,
): number {
  const start = writer.beginMessage((subsystem << 8) | type, flags);
  writer.word(family === undefined ? 0 : NFPROTO[family]);
  return start;
}

export function netfilterAttributes(body: Buffer): Attributes {
  return new Attributes(body, NFGENMSG_BYTES);
}
