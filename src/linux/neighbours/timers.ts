/** A link's `net.ipv4.neigh` and `net.ipv6.neigh` settings. By netlink, as /proc/sys is read-only in a container. */
import type { Family } from '../../model/net/address';
import { FAMILY_NUMBER } from '../address-family';
import { Attributes } from '../netlink/reader';
import { encode, NLM_F } from '../netlink/writer';
import type { Netns } from '../netns';

const RTM_GETNEIGHTBL = 66;
const RTM_SETNEIGHTBL = 67;
const NDTMSG_BYTES = 4;
const NDTA = { NAME: 1, PARMS: 6 } as const;
const NDTPA = {
  IFINDEX: 1,
  BASE_REACHABLE_TIME: 4,
  RETRANS_TIME: 5,
  DELAY_PROBE_TIME: 7,
  UCAST_PROBES: 10,
  MCAST_PROBES: 11,
} as const;
const TABLE_NAME = { IPv4: 'arp_cache', IPv6: 'ndisc_cache' } as const;

export interface NeighbourTimers {
  readonly baseReachableMs: number;
  readonly delayFirstProbeMs: number;
  readonly retransmitMs: number;
  readonly unicastProbes: number;
  readonly multicastProbes: number;
}

/** By link. Index 0 has those that a new link gets. */
export function listNeighbourTimers(netns: Netns, family: Family): Map<number, NeighbourTimers> {
  const dump = encode((writer) =>
    writer.message(RTM_GETNEIGHTBL, NLM_F.DUMP, () => writer.word(FAMILY_NUMBER[family])),
  );
  return new Map(netns.route.query('list neighbour timers', dump, decodeNeighbourTimers));
}

export function setNeighbourTimers(
  netns: Netns,
  linkIndex: number,
  family: Family,
  timers: NeighbourTimers,
): void {
  const request = encode((writer) =>
    writer.message(RTM_SETNEIGHTBL, 0, () => {
      writer.word(FAMILY_NUMBER[family]);
      writer.string(NDTA.NAME, TABLE_NAME[family]);
      writer.nested(NDTA.PARMS, () => {
        writer.u32(NDTPA.IFINDEX, linkIndex);
        writer.u64(NDTPA.BASE_REACHABLE_TIME, timers.baseReachableMs);
        writer.u64(NDTPA.DELAY_PROBE_TIME, timers.delayFirstProbeMs);
        writer.u64(NDTPA.RETRANS_TIME, timers.retransmitMs);
        writer.u32(NDTPA.UCAST_PROBES, timers.unicastProbes);
        writer.u32(NDTPA.MCAST_PROBES, timers.multicastProbes);
      });
    }),
  );
  netns.route.execute('set neighbour timers', request, ['ENOENT']);
}

export function decodeNeighbourTimers(body: Buffer): [number, NeighbourTimers] | undefined {
  const parameters = new Attributes(body, NDTMSG_BYTES).nested(NDTA.PARMS);
  if (parameters === undefined) return undefined;
  // The times have 64 bits, of which the first 32 hold 49 days.
  const read = (type: number): number => parameters.u32(type) ?? 0;
  return [
    read(NDTPA.IFINDEX),
    {
      baseReachableMs: read(NDTPA.BASE_REACHABLE_TIME),
      delayFirstProbeMs: read(NDTPA.DELAY_PROBE_TIME),
      retransmitMs: read(NDTPA.RETRANS_TIME),
      unicastProbes: read(NDTPA.UCAST_PROBES),
      multicastProbes: read(NDTPA.MCAST_PROBES),
    },
  ];
}
