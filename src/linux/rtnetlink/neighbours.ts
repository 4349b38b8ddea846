/** The kernel's ARP and NDP cache. */
import { type Address, familyOf } from '../../model/net/address';
import { FAMILY_NUMBER } from '../address-family';
import { Attributes } from '../netlink/reader';
import { encode, NLM_F } from '../netlink/writer';
import type { Netns } from '../netns';

const RTM_NEWNEIGH = 28;
const RTM_GETNEIGH = 30;
const NDMSG_BYTES = 12;
const NDA_DST = 1;
const NTF_USE = 0x1;
const NUD = { REACHABLE: 0x2, STALE: 0x4, DELAY: 0x8, PROBE: 0x10, NOARP: 0x40, PERMANENT: 0x80 } as const;
const NUD_VALID = Object.values(NUD).reduce((all, state) => all | state, 0);

/** Has the kernel ask for the address, as it would before sending there. */
export function probeNeighbour(netns: Netns, linkIndex: number, address: Address): void {
  netns.route.execute('probe a neighbour', request(RTM_NEWNEIGH, NLM_F.CREATE, linkIndex, address, NTF_USE));
}

/** Whether the kernel knows its hardware address. */
export function isNeighbourKnown(netns: Netns, linkIndex: number, address: Address): boolean {
  const decode = (body: Buffer): boolean =>
    new Attributes(body, NDMSG_BYTES).hex(NDA_DST) === address && (body.readUInt16LE(8) & NUD_VALID) !== 0;
  const question = request(RTM_GETNEIGH, 0, linkIndex, address, 0);
  return netns.route.query('look up a neighbour', question, decode, ['ENOENT']).includes(true);
}

function request(
  type: number,
  flags: number,
  linkIndex: number,
  address: Address,
  entryFlags: number,
): Buffer {
  return encode((writer) =>
    writer.message(type, flags, () => {
      writer.word(FAMILY_NUMBER[familyOf(address)]);
      writer.word(linkIndex);
      writer.raw([0, 0, entryFlags, 0]);
      writer.hex(NDA_DST, address);
    }),
  );
}
