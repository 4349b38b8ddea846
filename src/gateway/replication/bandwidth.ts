/** Where all gateways carry traffic, they divide each claim's limit by what each could use. */
import { encode } from '../../linux/netlink/writer';
import type { Netns } from '../../linux/netns';
import { listClasses } from '../../linux/rtnetlink/traffic-control';
import type { MemberConfig } from '../../model/gateway-protocol';
import { writeLimit } from '../../proxy/routes/shaping';
import { gatewayLink } from '../link';
import type { Heartbeat } from './messages';

/** A class that uses this much of its rate could use more. */
const SATURATED = 0.9;
const HEADROOM = 1.2;
/** The part of a limit that an idle gateway keeps, for a connection's first packets. */
const IDLE_PART = 0.01;
/** A rate that is off by less is left alone. */
const PRECISION = 0.02;

export class BandwidthDivider {
  /** What the others are to be told. */
  demands: Heartbeat['demands'] = [];
  #limits: MemberConfig['limits'] = [];
  #last = { atMs: 0, sentBytes: new Map<number, number>() };

  constructor(private readonly netns: Netns) {}

  /** Measures what the classes have sent since the last call, and gives each its part. */
  sync(limits: MemberConfig['limits'], others: readonly Heartbeat[]): void {
    // When the dividing ends, the agent's last write may have come before ours.
    const [wanted, theirs] =
      limits.length > 0 ? [limits, others.map(({ demands }) => new Map(demands))] : [this.#limits, []];
    [this.#limits, this.demands] = [limits, []];
    const link = wanted.length > 0 ? gatewayLink(this.netns) : undefined;
    if (!link) return;
    const [classes, atMs, last] = [listClasses(this.netns, link.index), performance.now(), this.#last];
    this.#last = { atMs, sentBytes: new Map([...classes].map(([handle, each]) => [handle, each.sentBytes])) };
    const requests = encode((writer) => {
      for (const { handle, bytesPerSecond: limit } of wanted) {
        const present = classes.get(handle);
        if (!present) continue;
        const used =
          ((present.sentBytes - (last.sentBytes.get(handle) ?? present.sentBytes)) * 1000) /
          (atMs - last.atMs);
        const isSaturated = present.queuedBytes > 0 || used >= present.bytesPerSecond * SATURATED;
        const demand = Math.ceil(isSaturated ? limit : Math.max(used * HEADROOM, limit * IDLE_PART));
        this.demands.push([handle, demand]);
        const rate = Math.ceil(
          fairShare(
            limit,
            demand,
            theirs.flatMap((each) => each.get(handle) ?? []),
          ),
        );
        const precision = theirs.length > 0 ? PRECISION : 0;
        if (Math.abs(rate - present.bytesPerSecond) > rate * precision)
          writeLimit(writer, link.index, handle, rate);
      }
    });
    if (requests.length > 0) this.netns.route.execute("divide the claims' bandwidth", requests);
  }
}

/** Max-min fairness, with what nobody asks for divided evenly. All members' shares add up to the limit. */
export function fairShare(limit: number, own: number, others: readonly number[]): number {
  const demands = [own, ...others].sort((a, b) => a - b);
  let left = limit;
  for (const [index, demand] of demands.entries()) {
    const even = left / (demands.length - index);
    if (demand >= even) return Math.min(own, even);
    left -= demand;
  }
  return own + left / demands.length;
}
