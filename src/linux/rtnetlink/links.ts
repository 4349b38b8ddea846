import type { Address } from '../../model/net/address';
import { addressOfFamily, familyNumbered, FAMILY_NUMBER } from '../address-family';
import { Attributes } from '../netlink/reader';
import { encode, NLM_F, type Writer } from '../netlink/writer';
import type { Netns } from '../netns';

export const RTM_GETLINK = 18;
const RTM_SETLINK = 19;
const RTM_GETADDR = 22;
const RTM_GETNSID = 90;
const RTGENMSG_BYTES = 4;
const NETNSA = { NSID: 1, FD: 3 } as const;
export const IFINFOMSG_BYTES = 16;
const IFADDRMSG_BYTES = 8;
export const IFLA = {
  ADDRESS: 1,
  IFNAME: 3,
  LINK: 5,
  MASTER: 10,
  LINKINFO: 18,
  STATS64: 23,
  AF_SPEC: 26,
  LINK_NETNSID: 37,
  PROP_LIST: 52,
} as const;
const IFLA_INFO = { KIND: 1, SLAVE_KIND: 4, SLAVE_DATA: 5 } as const;
const IFLA_VRF_PORT_TABLE = 1;
const IFLA_INET_CONF = 1;
const IPV4_DEVCONF_SRC_VMARK = 24;
const IFF_UP = 0x1;
const IFF_NOARP = 0x80;
const IFF_LOWER_UP = 0x10000;
const IFF_DORMANT = 0x20000;
const IFA = { ADDRESS: 1, LOCAL: 2 } as const;
const IFA_F = {
  SECONDARY: 0x1,
  OPTIMISTIC: 0x4,
  DADFAILED: 0x8,
  DEPRECATED: 0x20,
  TENTATIVE: 0x40,
  PERMANENT: 0x80,
} as const;
const RT_SCOPE_LINK = 253;

export const LOOPBACK_INDEX = 1;

export interface KernelLink {
  readonly name: string;
  readonly index: number;
  readonly up: boolean;
  /** The driver's own flag. The operational state follows it up to a second later, also on a new link. */
  readonly hasCarrier?: boolean;
  /** It uses neither ARP nor neighbour discovery. */
  readonly noArp?: true;
  /** The hardware address, as hex. */
  readonly mac: string | undefined;
  readonly altNames?: readonly string[];
  /** Such as `macvlan` or `veth`. Absent for a physical device. */
  readonly kind?: string;
  /** The index of the bridge that it is a port of. */
  readonly bridge?: number;
  /** The VRF that it is in: its device, and its routing table. */
  readonly vrf?: { readonly index: number; readonly table: number };
  /** A macvlan's parent or a veth's peer, if that is in another namespace. */
  readonly lower?: { readonly index: number; readonly namespaceId: number };
}

export interface KernelAddress {
  readonly address: Address;
  readonly prefixLength: number;
  readonly linkIndex: number;
  /** `tentative`: duplicate address detection is under way. `duplicate`: it found one. */
  readonly state: 'usable' | 'tentative' | 'duplicate';
  /** Configured rather than learned, and not an alias of another. */
  readonly primary: boolean;
  /** It has a lifetime, as from SLAAC or DHCP. */
  readonly learned?: boolean;
  /** A further IPv4 address of a subnet, or a temporary IPv6 address. */
  readonly secondary?: boolean;
  /** Its preferred lifetime is over. */
  readonly deprecated?: boolean;
}

export function listLinks(netns: Netns): KernelLink[] {
  return netns.route.query('list links', dumpRequest(RTM_GETLINK, IFINFOMSG_BYTES), decodeLink);
}

/** Leaves out loopback and link-local addresses. */
export function listAddresses(netns: Netns): KernelAddress[] {
  return netns.route.query('list addresses', dumpRequest(RTM_GETADDR, IFADDRMSG_BYTES), decodeAddress);
}

/** The number by which one namespace's links refer to another namespace. */
export function namespaceIdOf(netns: Netns, other: Netns): number | undefined {
  const request = encode((writer) =>
    writer.message(RTM_GETNSID, 0, () => {
      writer.reserve(RTGENMSG_BYTES);
      writer.u32(NETNSA.FD, other.fd);
    }),
  );
  const decode = (body: Buffer): number | undefined => new Attributes(body, RTGENMSG_BYTES).u32(NETNSA.NSID);
  return netns.route.query("read a namespace's number", request, decode)[0];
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

/** As `ip link set arp off`, which also ends IPv6's neighbour discovery. */
export function disableArp(netns: Netns, linkIndex: number): void {
  const request = encode((writer) =>
    writer.message(RTM_SETLINK, 0, () => {
      for (const word of [0, linkIndex, IFF_NOARP, IFF_NOARP]) writer.word(word);
    }),
  );
  netns.route.execute('turn ARP off', request);
}

export function decodeLink(body: Buffer): KernelLink {
  const attributes = new Attributes(body, IFINFOMSG_BYTES);
  const flags = body.readUInt32LE(8);
  const info = attributes.nested(IFLA.LINKINFO);
  const [master, masterKind] = [attributes.u32(IFLA.MASTER), info?.string(IFLA_INFO.SLAVE_KIND)];
  const table =
    masterKind === 'vrf' ? info?.nested(IFLA_INFO.SLAVE_DATA)?.u32(IFLA_VRF_PORT_TABLE) : undefined;
  const [index, namespaceId] = [attributes.u32(IFLA.LINK), attributes.u32(IFLA.LINK_NETNSID)];
  return {
    name: attributes.string(IFLA.IFNAME) ?? '',
    index: body.readInt32LE(4),
    up: (flags & IFF_UP) !== 0,
    hasCarrier: (flags & (IFF_LOWER_UP | IFF_DORMANT)) === IFF_LOWER_UP,
    noArp: (flags & IFF_NOARP) !== 0 || undefined,
    mac: attributes.hex(IFLA.ADDRESS),
    altNames: attributes
      .nested(IFLA.PROP_LIST)
      ?.list()
      .map((name) => name.text()),
    kind: info?.string(IFLA_INFO.KIND),
    bridge: masterKind === 'bridge' ? master : undefined,
    vrf: master === undefined || table === undefined ? undefined : { index: master, table },
    lower: index === undefined || namespaceId === undefined ? undefined : { index, namespaceId },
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
    learned: (flags & IFA_F.PERMANENT) === 0 || undefined,
    secondary: (flags & IFA_F.SECONDARY) !== 0 || undefined,
    deprecated: (flags & IFA_F.DEPRECATED) !== 0 || undefined,
  };
}
