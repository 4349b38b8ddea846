/** The Ethernet frames of ARP (RFC 826) and neighbour discovery (RFC 4861). Addresses are hex. */
import { type Address, ADDRESS_BYTES, type Family, familyOf } from '../../model/net/address';
import { hexOf } from '../hex';
import type { BytePattern } from './socket-filter';

export const ETHERTYPE = { IPv4: 0x0806, IPv6: 0x86dd } as const;
const ETH_HLEN = 14;
const IPV6_HEADER_BYTES = 40;
const ARPOP = { REQUEST: 1, REPLY: 2 } as const;
/** Hardware and protocol type, and their lengths. */
const ARP_FOR_ETHERNET = '000108000604';
const IPPROTO_ICMPV6 = 58;
const ND = { SOLICITATION: 135, ADVERTISEMENT: 136, HOP_LIMIT: 255 } as const;
/** The option's type, and its length in eights of bytes. */
const ND_OPT_SOURCE_LINKADDR = '0101';
const SOLICITED_NODE_PREFIX = 'ff0200000000000000000001ff';

/** What tells an answer from the other frames of its type, and where it names the address. */
export const ANSWER: Readonly<Record<Family, { readonly pattern: BytePattern; readonly offset: number }>> = {
  IPv4: { pattern: [[ETH_HLEN + 7, ARPOP.REPLY]], offset: ETH_HLEN + 14 },
  IPv6: {
    pattern: [
      [ETH_HLEN + 6, IPPROTO_ICMPV6],
      [ETH_HLEN + IPV6_HEADER_BYTES, ND.ADVERTISEMENT],
    ],
    offset: ETH_HLEN + IPV6_HEADER_BYTES + 8,
  },
};

export interface Sender {
  readonly mac: string;
  readonly source: Address;
}

/** The frame by which the kernel would ask who has the address. */
export function solicitation({ mac, source }: Sender, target: Address): Buffer {
  if (familyOf(target) === 'IPv4') {
    const arp = [ARP_FOR_ETHERNET, hexOf(ARPOP.REQUEST, 2), mac, source, hexOf(0, 6), target];
    return bytesOf('ffffffffffff', mac, hexOf(ETHERTYPE.IPv4, 2), ...arp);
  }
  const group = SOLICITED_NODE_PREFIX + target.slice(-6);
  const icmp = bytesOf(hexOf(ND.SOLICITATION, 1), hexOf(0, 7), target, ND_OPT_SOURCE_LINKADDR, mac);
  const pseudoHeader = bytesOf(source, group, hexOf(icmp.length, 4), hexOf(IPPROTO_ICMPV6, 4));
  icmp.writeUInt16BE(checksum(Buffer.concat([pseudoHeader, icmp])), 2);
  const ethernet = ['3333', group.slice(-8), mac, hexOf(ETHERTYPE.IPv6, 2)];
  const ip = [
    '60000000',
    hexOf(icmp.length, 2),
    hexOf(IPPROTO_ICMPV6, 1),
    hexOf(ND.HOP_LIMIT, 1),
    source,
    group,
  ];
  return Buffer.concat([bytesOf(...ethernet, ...ip), icmp]);
}

/** For a frame that matches the family's pattern. */
export function addressInAnswer(frame: Buffer, family: Family): Address | undefined {
  const start = ANSWER[family].offset;
  const end = start + ADDRESS_BYTES[family];
  return frame.length < end ? undefined : (frame.toString('hex', start, end) as Address);
}

function bytesOf(...parts: readonly string[]): Buffer {
  return Buffer.from(parts.join(''), 'hex');
}

function checksum(bytes: Buffer): number {
  let sum = 0;
  for (let offset = 0; offset < bytes.length; offset += 2) sum += bytes.readUInt16BE(offset);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >>> 16);
  return ~sum & 0xffff;
}
