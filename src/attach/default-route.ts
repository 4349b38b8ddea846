/** `default-route`: the one change that Byway makes to routes that aren't its own. */
import { encode } from '../linux/netlink/writer';
import type { Netns } from '../linux/netns';
import { listLinks } from '../linux/rtnetlink/links';
import {
  listRawDefaultRoutes,
  MAIN_TABLE,
  RTPROT_BOOT,
  writeAddRawRoute,
  writeAddRoute,
  writeDeleteRawRoute,
} from '../linux/rtnetlink/routes';
import { familyOf, formatAddress, networkOf, type Address, type Family } from '../model/net/address';

/** The main table's default routes, each as the hex that a record's `replacedRoutes` holds. */
export function defaultRoutes(netns: Netns, families: readonly Family[]): string[] {
  return listRawDefaultRoutes(netns, families).map((route) => route.toString('hex'));
}

/** Makes each gateway the only default route of its family. */
export function replaceDefaultRoutes(netns: Netns, ifname: string, gateways: readonly Address[]): void {
  const link = listLinks(netns).find(({ name, altNames = [] }) => [name, ...altNames].includes(ifname));
  if (link === undefined) throw new Error(`there is no link ${ifname}`);
  for (const route of listRawDefaultRoutes(netns, gateways.map(familyOf))) {
    const request = encode((writer) => writeDeleteRawRoute(writer, route));
    netns.route.execute('remove a default route', request, ['ESRCH']);
  }
  const common = { table: MAIN_TABLE, protocol: RTPROT_BOOT, linkIndex: link.index, metric: 0 };
  for (const gateway of gateways) {
    const destination = networkOf({ address: gateway, length: 0 });
    const request = encode((writer) => writeAddRoute(writer, { ...common, destination, gateway }));
    netns.route.execute(`add the default route via ${formatAddress(gateway)} on ${ifname}`, request);
  }
}

/** Puts back what `defaultRoutes` gave, except where it is still there or its link isn't. */
export function restoreRoutes(netns: Netns, routes: readonly string[]): void {
  const tolerated = ['EEXIST', 'ENODEV', 'ENETDOWN', 'ENETUNREACH', 'EHOSTUNREACH'];
  for (const route of routes) {
    const request = encode((writer) => writeAddRawRoute(writer, Buffer.from(route, 'hex')));
    netns.route.execute('restore a default route', request, tolerated);
  }
}
