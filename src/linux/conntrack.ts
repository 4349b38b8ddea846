import { type Address, type Family, familyOf, isAddress } from '../model/net/address';
import type { Attributes } from './netlink/reader';
import { type Decoder, NETLINK_NETFILTER, NetlinkSocket } from './netlink/socket';
import { encode, NLA_F_NESTED, NLM_F, type Writer } from './netlink/writer';
import type { Netns } from './netns';
import { beginNetfilterMessage, netfilterAttributes, NFNL_SUBSYS } from './nfnetlink';

export const IPCTNL_MSG_CT = { NEW: 0, GET: 1, DELETE: 2, GET_STATS: 5 } as const;
export const CTA = {
  TUPLE_ORIG: 1,
  TUPLE_REPLY: 2,
  STATUS: 3,
  PROTOINFO: 4,
  NAT_SRC: 6,
  TIMEOUT: 7,
  MARK: 8,
  ID: 12,
  NAT_DST: 13,
  ZONE: 18,
} as const;
export const CTA_TUPLE = { IP: 1, PROTO: 2 } as const;
export const CTA_IP = { V4_SRC: 1, V4_DST: 2, V6_SRC: 3, V6_DST: 4 } as const;
export const CTA_PROTO = { NUM: 1, SRC_PORT: 2, DST_PORT: 3 } as const;
export const CTA_PROTOINFO = { TCP: 1, SCTP: 3 } as const;
const CTA_PROTOINFO_TCP_STATE = 1;
export const TCP_CONNTRACK = { TIME_WAIT: 7, CLOSE: 8 } as const;
export const IPS = { SEEN_REPLY: 0x2, ASSURED: 0x4, CONFIRMED: 0x8, DST_NAT: 0x20 } as const;
const CTA_STATS_GLOBAL_ENTRIES = 1;

export type Tuple = readonly [source: Address, sourcePort: number, destination: Address, port: number];

/** A tracked connection of a protocol with ports. */
export interface Flow {
  readonly protocol: number;
  readonly mark: number;
  /** What the client connected to. */
  readonly address: Address;
  readonly port: number;
  /** Who answers: the same, unless the connection was translated. */
  readonly replyAddress: Address;
  readonly replyPort: number;
  /** A TCP connection that both ends have closed, or one has reset. */
  readonly hasEnded: boolean;
  readonly hasReply: boolean;
  /** Both ends have spoken. For TCP and SCTP, the handshake is complete. */
  readonly isAssured: boolean;
}

/** Deletes the namespace's tracked connections for which `isStale` holds, and counts them. */
export async function deleteFlows(netns: Netns, isStale: (flow: Flow) => boolean): Promise<number> {
  const deletions = await findFlows(netns, (flow, entry) =>
    isStale(flow) ? encode((writer) => writeDelete(writer, familyOf(flow.address), entry)) : undefined,
  );
  for (const deletion of deletions) netns.netfilter.execute('delete a connection', deletion, ['ENOENT']);
  return deletions.length;
}

/** What `pick` makes of the namespace's tracked connections. The entry's bytes are valid during that call only. */
export function findFlows<T>(netns: Netns, pick: (flow: Flow, entry: Buffer) => T | undefined): Promise<T[]> {
  return dumpFlows(netns, (body) => {
    const flow = decodeFlow(body);
    return flow && pick(flow, body);
  });
}

export async function dumpFlows<T>(
  netns: Netns,
  decode: Decoder<T>,
  pace?: () => Promise<void>,
): Promise<T[]> {
  // A dump walks the whole machine's table, about 10 ms, however few entries are this namespace's.
  if (countFlows(netns) === 0) return [];

  const socket = netns.inside(() => new NetlinkSocket(NETLINK_NETFILTER));
  try {
    return await socket.slowDump('list connections', request(IPCTNL_MSG_CT.GET, NLM_F.DUMP), decode, pace);
  } finally {
    await socket.close();
  }
}

export function countFlows(netns: Netns): number | undefined {
  return netns.netfilter.query('count connections', request(IPCTNL_MSG_CT.GET_STATS, 0), (body) =>
    netfilterAttributes(body).be32(CTA_STATS_GLOBAL_ENTRIES),
  )[0];
}

function request(type: number, flags: number): Buffer {
  return encode((writer) =>
    writer.endMessage(beginNetfilterMessage(writer, NFNL_SUBSYS.CTNETLINK, type, flags)),
  );
}

/** The entry's ID goes along, so that a new connection with the same tuple is spared. */
function writeDelete(writer: Writer, family: Family, entry: Buffer): void {
  const attributes = netfilterAttributes(entry);
  const start = beginNetfilterMessage(writer, NFNL_SUBSYS.CTNETLINK, IPCTNL_MSG_CT.DELETE, 0, family);
  for (const type of [CTA.TUPLE_ORIG, CTA.ID, CTA.ZONE]) {
    const value = attributes.binary(type);
    if (value) writer.binary(type === CTA.TUPLE_ORIG ? type | NLA_F_NESTED : type, value);
  }
  writer.endMessage(start);
}

export function decodeFlow(body: Buffer): Flow | undefined {
  const attributes = netfilterAttributes(body);
  const ends = decodeTuples(attributes);
  if (ends === undefined) return undefined;
  const { protocol, original, reply } = ends;
  const status = attributes.be32(CTA.STATUS) ?? 0;
  const state = attributes.nested(CTA.PROTOINFO)?.nested(CTA_PROTOINFO.TCP)?.u8(CTA_PROTOINFO_TCP_STATE);
  return {
    protocol,
    address: original[2],
    port: original[3],
    hasEnded: state === TCP_CONNTRACK.TIME_WAIT || state === TCP_CONNTRACK.CLOSE,
    hasReply: (status & IPS.SEEN_REPLY) !== 0,
    isAssured: (status & IPS.ASSURED) !== 0,
    mark: attributes.be32(CTA.MARK) ?? 0,
    replyAddress: reply[0],
    replyPort: reply[1],
  };
}

/** Gives nothing for a protocol without ports. */
export function decodeTuples(
  entry: Attributes,
): { protocol: number; original: Tuple; reply: Tuple } | undefined {
  const first = entry.nested(CTA.TUPLE_ORIG);
  const protocol = first?.nested(CTA_TUPLE.PROTO)?.u8(CTA_PROTO.NUM);
  const [original, reply] = [decodeTuple(first), decodeTuple(entry.nested(CTA.TUPLE_REPLY))];
  if (protocol === undefined || !original || !reply || !isOfOneFamily(original, reply)) return undefined;
  return { protocol, original, reply };
}

export function isOfOneFamily(original: Tuple, reply: Tuple): boolean {
  const { length } = original[0];
  return original[2].length === length && reply[0].length === length && reply[2].length === length;
}

function decodeTuple(tuple: Attributes | undefined): Tuple | undefined {
  const [ip, transport] = [tuple?.nested(CTA_TUPLE.IP), tuple?.nested(CTA_TUPLE.PROTO)];
  if (!ip || !transport) return undefined;
  const source = ip.hex(CTA_IP.V4_SRC) ?? ip.hex(CTA_IP.V6_SRC);
  const destination = ip.hex(CTA_IP.V4_DST) ?? ip.hex(CTA_IP.V6_DST);
  const [sourcePort, port] = [transport.be16(CTA_PROTO.SRC_PORT), transport.be16(CTA_PROTO.DST_PORT)];
  if (!isAddress(source) || !isAddress(destination) || sourcePort === undefined || port === undefined)
    return undefined;
  return [source, sourcePort, destination, port];
}
