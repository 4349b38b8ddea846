import type { Address } from '../../model/address';
import { addressOfFamily, familyNumbered, FAMILY_NUMBER } from '../family';
import { Attributes } from '../netlink/reader';
import { encode, NLM_F, type Writer } from '../netlink/writer';
import type { Netns } from '../netns';

const RTM_GETLINK = 18;
const RTM_SETLINK = 19;
const RTM_GETADDR = 22;
const IFINFOMSG_BYTES = 16;
const IFADDRMSG_BYTES = 8;
const IFLA = { ADDRESS: 1, IFNAME: 3, AF_SPEC: 26 } as const;
const IFLA_INET_CONF = 1;
const IPV4_DEVCONF_SRC_VMARK = 24;
const IFF_UP = 0x1;
const IFF_RUNNING = 0x40;
const IFA = { ADDRESS: 1, LOCAL: 2 } as const;
const IFA_F = { SECONDARY: 0x1, OPTIMISTIC: 0x4, DADFAILED: 0x8, TENTATIVE: 0x40, PERMANENT: 0x80 } as const;
const RT_SCOPE_LINK = 253;

export const LOOPBACK_INDEX = 1;

export interface KernelLink {
  readonly name: string;
  readonly index: number;
  readonly up: boolean;
  readonly hasCarrier?: boolean;
  /** The hardware address, as hex. */
  readonly mac: string | undefined;
}

export interface KernelAddress {
  readonly address: Address;
  readonly prefixLength: number;
  readonly linkIndex: number;
  /** `tentative`: duplicate address detection is under way. `duplicate`: it found one. */
  readonly state: 'usable' | 'tentative' | 'duplicate';
  /** Configured rather than learned, and not an alias of another. */
  readonly primary: boolean;
}

export function listLinks(netns: Netns): KernelLink[] {
  return netns.route.query('list links', dumpRequest(RTM_GETLINK, IFINFOMSG_BYTES), decodeLink);
}

/** Leaves out loopback and link-local addresses. */
export function listAddresses(netns: Netns): KernelAddress[] {
  return netns.route.query('list addresses', dumpRequest(RTM_GETADDR, IFADDRMSG_BYTES), decodeAddress);
}

/** Asks for every object of a kind, in all families. */
export function dumpRequest(type: number, headerBytes: number): Buffer {
  return encode((writer) => writer.message(type, NLM_F.DUMP, () => writer.reserve(headerBytes)));
}

/** Sets `net.ipv4.conf.<link>.src_valid_mark`. By netlink, as /proc/sys is read-only in a container. */
export function writeSourceValidMark(writer: Writer, linkIndex: number): void {
  writer.message(RTM_SETLINK, 0, () => {
    for (const word of [0, linkIndex, 0, 0]) writer.word(word);
    writer.nested(IFLA.AF_SPEC, () =>
      writer.nested(FAMILY_NUMBER.IPv4, () =>
        writer.nested(IFLA_INET_CONF, () => writer.u32(IPV4_DEVCONF_SRC_VMARK, 1)),
      ),
    );
  });
}

export function decodeLink(body: Buffer): KernelLink {
  const attributes = new Attributes(body, IFINFOMSG_BYTES);
  return {
    name: attributes.string(IFLA.IFNAME) ?? '',
    index: body.readInt32LE(4),
    up: (body.readUInt32LE(8) & IFF_UP) !== 0,
    hasCarrier: (body.readUInt32LE(8) & IFF_RUNNING) !== 0,
    mac: attributes.hex(IFLA.ADDRESS),
  };
}

export function decodeAddress(body: Buffer): KernelAddress | undefined {
  const attributes = new Attributes(body, IFADDRMSG_BYTES);
  const [number, prefixLength = 0, flags = 0, scope = 0] = body;
  const family = familyNumbered(number);
  // On a point-to-point link ADDRESS is the peer's.
  const address = attributes.hex(IFA.LOCAL) ?? attributes.hex(IFA.ADDRESS);
  if (family === undefined || scope >= RT_SCOPE_LINK || address === undefined) return undefined;
  const tentative = (flags & (IFA_F.TENTATIVE | IFA_F.OPTIMISTIC)) === IFA_F.TENTATIVE;
  return {
    address: addressOfFamily(family, address, prefixLength),
    prefixLength,
    linkIndex: body.readUInt32LE(4),
    state: flags & IFA_F.DADFAILED ? 'duplicate' : tentative ? 'tentative' : 'usable',
    primary: (flags & (IFA_F.PERMANENT | IFA_F.SECONDARY)) === IFA_F.PERMANENT,
  };
}
