import { Attributes } from '../netlink/reader';
import type { Netns } from '../netns';
import { dumpRequest, IFINFOMSG_BYTES, IFLA, RTM_GETLINK } from './links';

/** The first fields of `struct rtnl_link_stats64`. */
const STATS64_OFFSET = { rx_packets: 0, tx_packets: 8, rx_bytes: 16, tx_bytes: 24 } as const;
const STATS64_MIN_BYTES = 32;

export type LinkCounters = Readonly<
  Record<'receive' | 'transmit', { readonly bytes: number; readonly packets: number }>
>;

/** Gives `undefined` if there is no such link. */
export function readLinkCounters(netns: Netns, name: string): LinkCounters | undefined {
  return netns.route.query("read a link's counters", dumpRequest(RTM_GETLINK, IFINFOMSG_BYTES), (body) => {
    const attributes = new Attributes(body, IFINFOMSG_BYTES);
    const stats = attributes.binary(IFLA.STATS64, STATS64_MIN_BYTES);
    if (attributes.string(IFLA.IFNAME) !== name || stats === undefined) return undefined;
    const read = (field: keyof typeof STATS64_OFFSET): number =>
      Number(stats.readBigUInt64LE(STATS64_OFFSET[field]));
    return {
      receive: { bytes: read('rx_bytes'), packets: read('rx_packets') },
      transmit: { bytes: read('tx_bytes'), packets: read('tx_packets') },
    };
  })[0];
}
