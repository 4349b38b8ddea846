import type { Family } from '../model/net/address';
import { FAMILY_NUMBER } from './address-family';
import { Attributes } from './netlink/reader';
import type { Writer } from './netlink/writer';

export const NFNL_SUBSYS = { CTNETLINK: 1, NFTABLES: 10 } as const;
const NFGENMSG_BYTES = 4;

/** Starts a netfilter request, for `writer.endMessage` to finish. Without a family it is for all. */
export function beginNetfilterMessage(
  writer: Writer,
  subsystem: number,
  type: number,
  flags: number,
  family?: Family,
): number {
  const start = writer.beginMessage((subsystem << 8) | type, flags);
  writer.word(family === undefined ? 0 : FAMILY_NUMBER[family]);
  return start;
}

export function netfilterAttributes(body: Buffer): Attributes {
  return new Attributes(body, NFGENMSG_BYTES);
}
