import { type Address, ADDRESS_BYTES, type Family, familyOf, type Prefix } from '../../model/net/address';
import { addressOfFamily, familyNumbered, FAMILY_NUMBER } from '../address-family';
import { Attributes, MalformedMessage } from '../netlink/reader';
import type { Decoder } from '../netlink/socket';
import { NLM_F, type Writer } from '../netlink/writer';
import type { Netns } from '../netns';
import { dumpRequest } from './links';

const RTM_NEWROUTE = 24;
const RTM_DELROUTE = 25;
const RTM_GETROUTE = 26;
const RTMSG_BYTES = 12;
const RTMSG_OFFSET = { family: 0, dstLength: 1, table: 4, protocol: 5, type: 7, flags: 8 } as const;
const RTA = { DST: 1, OIF: 4, GATEWAY: 5, PRIORITY: 6, PREFSRC: 7, TABLE: 15 } as const;
const RTN = { UNICAST: 1, LOCAL: 2 } as const;
const RT_SCOPE = { UNIVERSE: 0, LINK: 253, HOST: 254, NOWHERE: 255 } as const;
const RTNH_F_ONLINK = 0x4;
const RTM_F_CLONED = 0x200;

export const MAIN_TABLE = 254;
export const RTPROT_KERNEL = 2;
export const RTPROT_BOOT = 3;

/** A unicast route with one next hop, or a local route that the kernel didn't make. */
export interface Route {
  readonly table: number;
  readonly protocol: number;
  readonly destination: Prefix;
  readonly linkIndex: number;
  readonly metric: number;
  readonly gateway?: Address;
  readonly source?: Address;
  /** The gateway is taken to be on the link although no route says so. */
  readonly onlink?: boolean;
  /** It delivers to the namespace itself. */
  readonly isLocal?: true;
}

/** The routes of all tables and both families. */
export function listRoutes(netns: Netns): Route[] {
  return netns.route.query('list routes', dumpRequest(RTM_GETROUTE, RTMSG_BYTES), routeDecoder());
}

/**
 * Adds it beside any other route to that destination. Only its exact twin gives EEXIST.
 * Each of `alsoTo` gets the same route with that address as its destination, as a copy of the bytes.
 */
export function writeAddRoute(writer: Writer, route: Route, alsoTo: readonly Address[] = []): void {
  const scope = route.isLocal
    ? RT_SCOPE.HOST
    : route.gateway === undefined
      ? RT_SCOPE.LINK
      : RT_SCOPE.UNIVERSE;
  const first = writer.length;
  const addressAt = writeRoute(writer, RTM_NEWROUTE, NLM_F.CREATE | NLM_F.APPEND, scope, route) - first;
  const length = writer.length - first;
  const size = route.destination.address.length / 2;
  const addresses = Buffer.from(alsoTo.join(''), 'hex');
  for (let from = 0; from < addresses.length;) {
    const to = writer.repeat(first, length) + addressAt;
    const { view } = writer;
    for (let index = 0; index < size; index++) view.setUint8(to + index, addresses[from++] ?? 0);
  }
}

/** The kernel compares the protocol too, so this can't hit another owner's route. ESRCH if it is gone. */
export function writeDeleteRoute(writer: Writer, route: Route): void {
  writeRoute(writer, RTM_DELROUTE, 0, RT_SCOPE.NOWHERE, route);
}

/**
 * The main table's default routes, each as the body of a message that would add it again. A raw route keeps what
 * `Route` leaves out, such as several next hops or an MTU.
 */
export function listRawDefaultRoutes(netns: Netns, families: readonly Family[]): Buffer[] {
  const { family, dstLength, table, flags } = RTMSG_OFFSET;
  return netns.route.query('list the default routes', dumpRequest(RTM_GETROUTE, RTMSG_BYTES), (body) => {
    if (body.length < RTMSG_BYTES) throw new MalformedMessage('a cut netlink header');
    const wanted = families.some((each) => FAMILY_NUMBER[each] === body[family]);
    if (!wanted || body[dstLength] !== 0 || body[table] !== MAIN_TABLE) return undefined;
    const route = Buffer.from(body);
    // The other flags report state, and the kernel refuses them in a request.
    route.writeUInt32LE(route.readUInt32LE(flags) & RTNH_F_ONLINK, flags);
    return route;
  });
}

/** EEXIST if there is a route with that destination and metric. */
export function writeAddRawRoute(writer: Writer, route: Buffer): void {
  writer.message(RTM_NEWROUTE, NLM_F.CREATE | NLM_F.EXCL, () => writer.raw(route));
}

export function writeDeleteRawRoute(writer: Writer, route: Buffer): void {
  writer.message(RTM_DELROUTE, 0, () => writer.raw(route));
}

/** Returns the offset of the destination's address. */
function writeRoute(writer: Writer, type: number, flags: number, scope: number, route: Route): number {
  const { address, length } = route.destination;
  const kind = route.isLocal ? RTN.LOCAL : RTN.UNICAST;
  const start = writer.beginMessage(type, flags);
  writer.raw([FAMILY_NUMBER[familyOf(address)], length, 0, 0, 0, route.protocol, scope, kind]);
  writer.word(route.onlink ? RTNH_F_ONLINK : 0);
  writer.u32(RTA.TABLE, route.table);
  const addressAt = writer.hex(RTA.DST, address);
  writer.u32(RTA.OIF, route.linkIndex);
  writer.u32(RTA.PRIORITY, route.metric);
  if (route.gateway !== undefined) writer.hex(RTA.GATEWAY, route.gateway);
  if (route.source !== undefined) writer.hex(RTA.PREFSRC, route.source);
  writer.endMessage(start);
  return addressAt;
}

/** Nearly all of a pod's routes differ from the one before in their destination alone, which is all it then reads. */
export function routeDecoder(): Decoder<Route> {
  let last: { route: Route; body: Buffer; start: number; end: number } | undefined;
  return (body) => {
    if (last && isSameOutside(body, last.body, last.start, last.end)) {
      const address = body.toString('hex', last.start, last.end) as Address;
      return { ...last.route, destination: { address, length: last.route.destination.length } };
    }
    const route = decodeRoute(body);
    const span = route && new Attributes(body, RTMSG_BYTES).span(RTA.DST);
    last = span && { route, body: Buffer.from(body), ...span };
    return route;
  };
}

function isSameOutside(a: Buffer, b: Buffer, start: number, end: number): boolean {
  if (a.length !== b.length) return false;
  for (let index = 0; index < start; index++) if (a[index] !== b[index]) return false;
  for (let index = end; index < a.length; index++) if (a[index] !== b[index]) return false;
  return true;
}

export function decodeRoute(body: Buffer): Route | undefined {
  const attributes = new Attributes(body, RTMSG_BYTES);
  const family = familyNumbered(body[RTMSG_OFFSET.family]);
  const flags = body.readUInt32LE(RTMSG_OFFSET.flags);
  const protocol = body.readUInt8(RTMSG_OFFSET.protocol);
  const isLocal = body[RTMSG_OFFSET.type] === RTN.LOCAL && protocol !== RTPROT_KERNEL;
  const isWanted = isLocal || body[RTMSG_OFFSET.type] === RTN.UNICAST;
  const linkIndex = attributes.u32(RTA.OIF);
  if (family === undefined || !isWanted || flags & RTM_F_CLONED || linkIndex === undefined) {
    return undefined;
  }
  const address = attributes.hex(RTA.DST) ?? '00'.repeat(ADDRESS_BYTES[family]);
  const gateway = attributes.hex(RTA.GATEWAY);
  const source = attributes.hex(RTA.PREFSRC);
  const length = body.readUInt8(RTMSG_OFFSET.dstLength);
  return {
    table: attributes.u32(RTA.TABLE) ?? body.readUInt8(RTMSG_OFFSET.table),
    protocol,
    destination: { address: addressOfFamily(family, address, length), length },
    linkIndex,
    metric: attributes.u32(RTA.PRIORITY) ?? 0,
    gateway: gateway === undefined ? undefined : addressOfFamily(family, gateway),
    source: source === undefined ? undefined : addressOfFamily(family, source),
    onlink: (flags & RTNH_F_ONLINK) !== 0,
    isLocal: isLocal || undefined,
  };
}
