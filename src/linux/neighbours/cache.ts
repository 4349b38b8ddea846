/** The kernel's ARP and NDP cache. */
import { type Address, type Family, familyOf } from '../../model/net/address';
import { addressOfFamily, familyNumbered, FAMILY_NUMBER } from '../address-family';
import { Attributes } from '../netlink/reader';
import { encode, NLM_F } from '../netlink/writer';
import type { Netns } from '../netns';

export const RTM_NEWNEIGH = 28;
const RTM_GETNEIGH = 30;
const NDMSG_BYTES = 12;
export const NDM_STATE_OFFSET = 8;
const NDA = { DST: 1, IFINDEX: 8 } as const;
const NTF_USE = 0x1;
export const NUD = {
  REACHABLE: 0x2,
  STALE: 0x4,
  DELAY: 0x8,
  PROBE: 0x10,
  FAILED: 0x20,
  NOARP: 0x40,
  PERMANENT: 0x80,
} as const;
const NUD_VALID = NUD.REACHABLE | NUD.STALE | NUD.DELAY | NUD.PROBE | NUD.NOARP | NUD.PERMANENT;

export interface Neighbour {
  readonly linkIndex: number;
  readonly address: Address;
  readonly state: number;
  readonly flags: number;
}

/** Has the kernel ask for the address, as it would before sending there. */
export function probeNeighbour(netns: Netns, linkIndex: number, address: Address): void {
  const entry = { linkIndex, address, state: 0, flags: NTF_USE };
  netns.route.execute('probe a neighbour', request(RTM_NEWNEIGH, NLM_F.CREATE, entry));
}

/** Whether the kernel knows its hardware address. */
export function isNeighbourKnown(netns: Netns, linkIndex: number, address: Address): boolean {
  const question = request(RTM_GETNEIGH, 0, { linkIndex, address, state: 0, flags: 0 });
  return netns.route
    .query('look up a neighbour', question, decodeNeighbour, ['ENOENT'])
    .some(({ state }) => (state & NUD_VALID) !== 0);
}

/** Has the kernel confirm each of the link's neighbours at its next use. No packet waits for that. */
export function markNeighboursStale(netns: Netns, linkIndex: number, family: Family): void {
  const dump = encode((writer) =>
    writer.message(RTM_GETNEIGH, NLM_F.DUMP, () => {
      for (const word of [FAMILY_NUMBER[family], 0, 0]) writer.word(word);
      writer.u32(NDA.IFINDEX, linkIndex);
    }),
  );
  for (const entry of netns.route.query('list neighbours', dump, decodeNeighbour)) {
    if (entry.linkIndex !== linkIndex || entry.state !== NUD.REACHABLE) continue;
    const stale = request(RTM_NEWNEIGH, 0, { ...entry, state: NUD.STALE });
    netns.route.execute('mark a neighbour stale', stale, ['ENOENT', 'EINVAL']);
  }
}

/** Passes over a bridge's forwarding entries, which come in the same messages. */
export function decodeNeighbour(body: Buffer): Neighbour | undefined {
  const [family, address] = [familyNumbered(body[0]), new Attributes(body, NDMSG_BYTES).hex(NDA.DST)];
  if (family === undefined || address === undefined) return undefined;
  return {
    linkIndex: body.readUInt32LE(4),
    address: addressOfFamily(family, address),
    state: body.readUInt16LE(NDM_STATE_OFFSET),
    flags: body.readUInt8(NDM_STATE_OFFSET + 2),
  };
}

function request(
  type: number,
  messageFlags: number,
  { linkIndex, address, state, flags }: Neighbour,
): Buffer {
  return encode((writer) =>
    writer.message(type, messageFlags, () => {
      writer.word(FAMILY_NUMBER[familyOf(address)]);
      writer.word(linkIndex);
      writer.raw([state, 0, flags, 0]);
      writer.hex(NDA.DST, address);
    }),
  );
}
