import { type Address, type Family, familyOf, isAddress } from '../model/net/address';
import type { Attributes } from './netlink/reader';
import { NETLINK_NETFILTER, NetlinkSocket } from './netlink/socket';
import { encode, NLA_F_NESTED, NLM_F, type Writer } from './netlink/writer';
import type { Netns } from './netns';
import { beginNetfilterMessage, netfilterAttributes, NFNL_SUBSYS } from './nfnetlink';

const IPCTNL_MSG_CT = { GET: 1, DELETE: 2, GET_STATS: 5 } as const;
const CTA = { TUPLE_ORIG: 1, TUPLE_REPLY: 2, STATUS: 3, PROTOINFO: 4, MARK: 8, ID: 12, ZONE: 18 } as const;
const CTA_TUPLE = { IP: 1, PROTO: 2 } as const;
const CTA_IP = { V4_SRC: 1, V4_DST: 2, V6_SRC: 3, V6_DST: 4 } as const;
const CTA_PROTO = { NUM: 1, SRC_PORT: 2, DST_PORT: 3 } as const;
const CTA_PROTOINFO_TCP = 1;
const CTA_PROTOINFO_TCP_STATE = 1;
const TCP_CONNTRACK = { TIME_WAIT: 7, CLOSE: 8 } as const;
const IPS_ASSURED = 0x4;
const CTA_STATS_GLOBAL_ENTRIES = 1;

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
export async function findFlows<T>(
  netns: Netns,
  pick: (flow: Flow, entry: Buffer) => T | undefined,
): Promise<T[]> {
  // A dump walks the whole machine's table, about 10 ms, however few entries are this namespace's.
  if (countFlows(netns) === 0) return [];

  const socket = netns.inside(() => new NetlinkSocket(NETLINK_NETFILTER));
  try {
    return await socket.slowDump('list connections', request(IPCTNL_MSG_CT.GET, NLM_F.DUMP), (body) => {
      const flow = decodeFlow(body);
      return flow && pick(flow, body);
    });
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
  const original = decodeTuple(attributes.nested(CTA.TUPLE_ORIG), 'DST');
  const reply = decodeTuple(attributes.nested(CTA.TUPLE_REPLY), 'SRC');
  if (original === undefined || reply === undefined) return undefined;
  const state = attributes.nested(CTA.PROTOINFO)?.nested(CTA_PROTOINFO_TCP)?.u8(CTA_PROTOINFO_TCP_STATE);
  return {
    ...original,
    hasEnded: state === TCP_CONNTRACK.TIME_WAIT || state === TCP_CONNTRACK.CLOSE,
    isAssured: ((attributes.be32(CTA.STATUS) ?? 0) & IPS_ASSURED) !== 0,
    mark: attributes.be32(CTA.MARK) ?? 0,
    replyAddress: reply.address,
    replyPort: reply.port,
  };
}

function decodeTuple(
  tuple: Attributes | undefined,
  end: 'SRC' | 'DST',
): { protocol: number; address: Address; port: number } | undefined {
  const ip = tuple?.nested(CTA_TUPLE.IP);
  const transport = tuple?.nested(CTA_TUPLE.PROTO);
  const address = ip?.hex(CTA_IP[`V4_${end}`]) ?? ip?.hex(CTA_IP[`V6_${end}`]);
  const protocol = transport?.u8(CTA_PROTO.NUM);
  const port = transport?.be16(CTA_PROTO[`${end}_PORT`]);
  return isAddress(address) && protocol !== undefined && port !== undefined
    ? { protocol, address, port }
    : undefined;
}
