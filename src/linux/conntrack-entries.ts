/** Translated connections as a whole, so that one namespace's can be copied to another. */
import { type Address, familyOf } from '../model/net/address';
import { PROTOCOL_NUMBER } from '../model/net/protocol';
import {
  CTA,
  CTA_IP,
  CTA_PROTO,
  CTA_PROTOINFO,
  CTA_TUPLE,
  decodeTuples,
  dumpFlows,
  IPCTNL_MSG_CT,
  IPS,
  type Tuple,
} from './conntrack';
import { NLM_F, Writer } from './netlink/writer';
import type { Netns } from './netns';
import { beginNetfilterMessage, netfilterAttributes, NFNL_SUBSYS } from './nfnetlink';

/** TCP's has only the first. */
const CTA_PROTOINFO_SCTP = { STATE: 1, VTAG_ORIGINAL: 2, VTAG_REPLY: 3 } as const;
const CTA_NAT = { V4_MINIP: 1, PROTO: 3, V6_MINIP: 4 } as const;
const CTA_PROTONAT_PORT_MIN = 1;

export interface ConntrackEntry {
  readonly protocol: number;
  readonly original: Tuple;
  readonly reply: Tuple;
  /** Whether a reply was seen, and whether it is assured. */
  readonly status: number;
  readonly mark: number;
  /** Until it expires. */
  readonly seconds: number;
  /** TCP's or SCTP's. An event has it only when it changes. */
  readonly state?: number;
  /** SCTP's verification tags. */
  readonly tags?: readonly [original: number, reply: number];
}

export interface LocalEntry {
  /** It means nothing in another namespace. */
  readonly id: number;
  readonly entry: ConntrackEntry;
}

/** Passes over a connection whose destination wasn't translated. */
export function decodeEntry(body: Buffer): LocalEntry | undefined {
  const attributes = netfilterAttributes(body);
  const status = attributes.be32(CTA.STATUS) ?? 0;
  const tuples = status & IPS.DST_NAT ? decodeTuples(attributes) : undefined;
  if (!tuples) return undefined;
  const { STATE, VTAG_ORIGINAL, VTAG_REPLY } = CTA_PROTOINFO_SCTP;
  const info = attributes.nested(CTA.PROTOINFO);
  const sctp = info?.nested(CTA_PROTOINFO.SCTP);
  // Without spreads, which would double the time.
  const entry: ConntrackEntry = {
    protocol: tuples.protocol,
    original: tuples.original,
    reply: tuples.reply,
    status: status & (IPS.SEEN_REPLY | IPS.ASSURED),
    mark: attributes.be32(CTA.MARK) ?? 0,
    seconds: attributes.be32(CTA.TIMEOUT) ?? 0,
    state: (sctp ?? info?.nested(CTA_PROTOINFO.TCP))?.u8(STATE),
    tags: sctp && [sctp.be32(VTAG_ORIGINAL) ?? 0, sctp.be32(VTAG_REPLY) ?? 0],
  };
  return { id: attributes.be32(CTA.ID) ?? 0, entry };
}

/**
 * Gives them in parts of about a hundred, each as soon as the kernel has, and the next only after `take`. One that
 * `isWanted` passes over costs a quarter as much.
 */
export async function readEntries(
  netns: Netns,
  take: (part: LocalEntry[]) => void | Promise<void>,
  isWanted: (id: number, seconds: number) => boolean = () => true,
): Promise<void> {
  const part: LocalEntry[] = [];
  const decode = (body: Buffer): undefined => {
    const attributes = netfilterAttributes(body);
    const found =
      isWanted(attributes.be32(CTA.ID) ?? 0, attributes.be32(CTA.TIMEOUT) ?? 0) && decodeEntry(body);
    if (found) part.push(found);
  };
  await dumpFlows(netns, decode, async () => take(part.splice(0)));
}

/** The one that has this tuple in either direction. */
export function getEntry(netns: Netns, protocol: number, tuple: Tuple): LocalEntry | undefined {
  const get = request(IPCTNL_MSG_CT.GET, 0, protocol, tuple);
  return netns.netfilter.query('read a connection', get, decodeEntry, ['ENOENT'])[0];
}

/** Deletes the one that has this tuple in either direction, if any. */
export function deleteEntry(netns: Netns, protocol: number, tuple: Tuple): void {
  netns.netfilter.execute('delete a connection', request(IPCTNL_MSG_CT.DELETE, 0, protocol, tuple), [
    'ENOENT',
  ]);
}

/** Fails with EEXIST if another has either of its tuples. */
export function createEntry(netns: Netns, entry: ConntrackEntry): void {
  const { protocol, original, reply } = entry;
  const create = request(IPCTNL_MSG_CT.NEW, NLM_F.CREATE | NLM_F.EXCL, protocol, original, (writer) => {
    // The kernel translates an entry only if it has changed the reply's tuple itself.
    writeTuple(writer, CTA.TUPLE_REPLY, protocol, [original[2], original[3], original[0], original[1]]);
    writeNat(writer, CTA.NAT_DST, reply[0], reply[1]);
    writeNat(writer, CTA.NAT_SRC, reply[2], reply[3]);
    writeState(writer, entry);
  });
  netns.netfilter.execute('add a connection', create);
}

/** Changes all but the translation. The kernel refuses to clear a bit of the status. */
export function updateEntry(netns: Netns, entry: ConntrackEntry): void {
  const update = request(IPCTNL_MSG_CT.NEW, 0, entry.protocol, entry.original, (writer) =>
    writeState(writer, entry),
  );
  netns.netfilter.execute('update a connection', update, ['ENOENT']);
}

let sharedWriter: Writer | undefined;

/** Valid until the next. */
function request(
  type: number,
  flags: number,
  protocol: number,
  tuple: Tuple,
  rest?: (writer: Writer) => void,
): Buffer {
  const writer = (sharedWriter ??= new Writer());
  writer.clear();
  const start = beginNetfilterMessage(writer, NFNL_SUBSYS.CTNETLINK, type, flags, familyOf(tuple[0]));
  writeTuple(writer, CTA.TUPLE_ORIG, protocol, tuple);
  rest?.(writer);
  writer.endMessage(start);
  return writer.bytes;
}

function writeTuple(writer: Writer, type: number, protocol: number, tuple: Tuple): void {
  const [source, sourcePort, destination, port] = tuple;
  const version = familyOf(source) === 'IPv4' ? 'V4' : 'V6';
  writer.nested(type, () => {
    writer.nested(CTA_TUPLE.IP, () => {
      writer.hex(CTA_IP[`${version}_SRC`], source);
      writer.hex(CTA_IP[`${version}_DST`], destination);
    });
    writer.nested(CTA_TUPLE.PROTO, () => {
      writer.binary(CTA_PROTO.NUM, [protocol]);
      writer.be16(CTA_PROTO.SRC_PORT, sourcePort);
      writer.be16(CTA_PROTO.DST_PORT, port);
    });
  });
}

function writeNat(writer: Writer, type: number, address: Address, port: number): void {
  writer.nested(type, () => {
    writer.hex(familyOf(address) === 'IPv4' ? CTA_NAT.V4_MINIP : CTA_NAT.V6_MINIP, address);
    writer.nested(CTA_NAT.PROTO, () => writer.be16(CTA_PROTONAT_PORT_MIN, port));
  });
}

function writeState(writer: Writer, { protocol, status, mark, seconds, state, tags }: ConntrackEntry): void {
  writer.be32(CTA.STATUS, status | IPS.CONFIRMED);
  writer.be32(CTA.MARK, mark);
  writer.be32(CTA.TIMEOUT, seconds);
  if (state === undefined) return;
  const { STATE, VTAG_ORIGINAL, VTAG_REPLY } = CTA_PROTOINFO_SCTP;
  writer.nested(CTA.PROTOINFO, () =>
    writer.nested(protocol === PROTOCOL_NUMBER.SCTP ? CTA_PROTOINFO.SCTP : CTA_PROTOINFO.TCP, () => {
      writer.binary(STATE, [state]);
      if (!tags) return;
      writer.be32(VTAG_ORIGINAL, tags[0]);
      writer.be32(VTAG_REPLY, tags[1]);
    }),
  );
}
