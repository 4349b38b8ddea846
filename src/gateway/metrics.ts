import { countFlows } from '../linux/conntrack';
import type { Netns } from '../linux/netns';
import { type LinkCounters, readLinkCounters } from '../linux/rtnetlink/link-counters';
import { listLinks } from '../linux/rtnetlink/links';
import { rootDrops } from '../linux/rtnetlink/traffic-control';
import { GATEWAY_INTERFACE } from '../model/api/balancer';
import type { VrrpState } from '../model/gateway-protocol';
import type { Metrics } from '../telemetry/metrics';

const DIRECTIONS = ['receive', 'transmit'] as const;

/** The kernel counts the traffic anyway, so a packet pays nothing for these. Gives what to call with each state. */
export function addGatewayMetrics(metrics: Metrics, netns: Netns): (state: VrrpState) => void {
  const perDirection = (unit: keyof LinkCounters['receive'], help: string): void =>
    metrics.sampled('counter', `gateway_${unit}_total`, help, ['direction'], () => {
      const counters = readLinkCounters(netns, GATEWAY_INTERFACE);
      return counters ? DIRECTIONS.map((direction) => [{ direction }, counters[direction][unit]]) : [];
    });
  perDirection('bytes', "Bytes on the gateway's link to its network.");
  perDirection('packets', "Packets on the gateway's link to its network.");
  metrics.sampled(
    'counter',
    'gateway_limit_drops_total',
    "Packets dropped because a claim's traffic was above its bandwidth.",
    [],
    () =>
      listLinks(netns)
        .filter(({ name }) => name === GATEWAY_INTERFACE)
        .map(({ index }) => [{}, rootDrops(netns, index) ?? 0]),
  );
  metrics.sampled('gauge', 'gateway_connections', 'Connections that the kernel tracks.', [], () => [
    [{}, countFlows(netns) ?? 0],
  ]);

  const holder = metrics.gauge('gateway_holder', "Whether this gateway holds its balancer's addresses.");
  const takeovers = metrics.counter('gateway_takeovers_total', 'Times that this gateway became the holder.');
  let wasHolder = false;
  return ({ held }) => {
    const isHolder = held !== undefined;
    if (isHolder && !wasHolder) takeovers.inc();
    holder.set(Number(isHolder));
    wasHolder = isHolder;
  };
}
