/** `default-route`: the one change that Byway makes to routes that aren't its own. */
import { encode, NLM_F } from '../linux/netlink/writer';
import type { Netns } from '../linux/netns';
import { familyOf, formatAddress, type Address, type Family } from '../model/net/address';

const RTM = { GETLINK: 18, NEWROUTE: 24, DELROUTE: 25, GETROUTE: 26 } as const;
const RTA = { OIF: 4, GATEWAY: 5 } as const;
const AF = { IPv4: 2, IPv6: 10 } as const;
const IFLA_IFNAME = 3;
const IFINFOMSG = { bytes: 16, index: 4 } as const;
const RTMSG = { bytes: 12, family: 0, dstLength: 1, table: 4, flags: 8 } as const;
const RT_TABLE_MAIN = 254;
const RTPROT_BOOT = 3;
const RT_SCOPE_UNIVERSE = 0;
const RTN_UNICAST = 1;
const RTNH_F_ONLINK = 4;

/** The main table's default routes, each as the hex of a message that would add it again. */
export function defaultRoutes(netns: Netns, families: readonly Family[]): string[] {
  const dump = encode((writer) =>
    writer.message(RTM.GETROUTE, NLM_F.DUMP, () => writer.reserve(RTMSG.bytes)),
  );
  return netns.route.query('list the default routes', dump, (body) => {
    const wanted = families.some((family) => AF[family] === body[RTMSG.family]);
    if (!wanted || body[RTMSG.dstLength] !== 0 || body[RTMSG.table] !== RT_TABLE_MAIN) return undefined;
    const route = Buffer.from(body);
    // The other flags report state, and the kernel refuses them in a request.
    route.writeUInt32LE(route.readUInt32LE(RTMSG.flags) & RTNH_F_ONLINK, RTMSG.flags);
    return route.toString('hex');
  });
}

/** Makes each gateway the only default route of its family. */
export function replaceDefaultRoutes(netns: Netns, ifname: string, gateways: readonly Address[]): void {
  const index = linkIndex(netns, ifname);
  for (const route of defaultRoutes(netns, gateways.map(familyOf))) {
    netns.route.execute('remove a default route', replay(RTM.DELROUTE, 0, route), ['ESRCH']);
  }
  for (const gateway of gateways) {
    const request = encode((writer) =>
      writer.message(RTM.NEWROUTE, NLM_F.CREATE | NLM_F.EXCL, () => {
        writer.raw([
          AF[familyOf(gateway)],
          0,
          0,
          0,
          RT_TABLE_MAIN,
          RTPROT_BOOT,
          RT_SCOPE_UNIVERSE,
          RTN_UNICAST,
        ]);
        writer.word(0);
        writer.hex(RTA.GATEWAY, gateway);
        writer.u32(RTA.OIF, index);
      }),
    );
    netns.route.execute(`add the default route via ${formatAddress(gateway)} on ${ifname}`, request);
  }
}

/** Puts back what `defaultRoutes` gave, except where it is still there or its link isn't. */
export function restoreRoutes(netns: Netns, routes: readonly string[]): void {
  const tolerated = ['EEXIST', 'ENODEV', 'ENETDOWN', 'ENETUNREACH', 'EHOSTUNREACH'];
  for (const route of routes) {
    const request = replay(RTM.NEWROUTE, NLM_F.CREATE | NLM_F.EXCL, route);
    netns.route.execute('restore a default route', request, tolerated);
  }
}

function replay(type: number, flags: number, route: string): Buffer {
  return encode((writer) => writer.message(type, flags, () => writer.raw(Buffer.from(route, 'hex'))));
}

function linkIndex(netns: Netns, ifname: string): number {
  const request = encode((writer) =>
    writer.message(RTM.GETLINK, 0, () => {
      writer.reserve(IFINFOMSG.bytes);
      writer.string(IFLA_IFNAME, ifname);
    }),
  );
  const [index] = netns.route.query(`find ${ifname}`, request, (body) => body.readInt32LE(IFINFOMSG.index));
  if (index === undefined) throw new Error(`there is no link ${ifname}`);
  return index;
}
