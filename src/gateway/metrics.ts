import { countFlows } from '../linux/conntrack';
import type { Netns } from '../linux/netns';
import { type LinkCounters, readLinkCounters } from '../linux/rtnetlink/link-counters';
import { rootDrops } from '../linux/rtnetlink/traffic-control';
import { GATEWAY_INTERFACE } from '../model/api/balancer';
import { isEstablished } from '../model/api/bgp';
import type { MemberState } from '../model/gateway-protocol';
import type { Metrics } from '../telemetry/metrics';
import { gatewayLink } from './link';

const DIRECTIONS = ['receive', 'transmit'] as const;

/** The kernel counts the traffic anyway, so a packet pays nothing for these. Gives what to call with each state. */
export function addGatewayMetrics(metrics: Metrics, netns: Netns): (state: MemberState) => void {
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
    () => {
      const link = gatewayLink(netns);
      return link ? [[{}, rootDrops(netns, link.index) ?? 0]] : [];
    },
  );
  metrics.sampled('gauge', 'gateway_connections', 'Connections that the kernel tracks.', [], () => [
    [{}, countFlows(netns) ?? 0],
  ]);

  const holder = metrics.gauge('gateway_holder', "Whether this gateway holds its balancer's addresses.");
  const takeovers = metrics.counter('gateway_takeovers_total', 'Times that this gateway became the holder.');
  let last: MemberState = {};
  metrics.sampled(
    'gauge',
    'gateway_bgp_session_up',
    'Whether the BGP session with a peer is established.',
    ['peer'],
    () => (last.sessions ?? []).map((each) => [{ peer: each.peerAddress }, Number(isEstablished(each))]),
  );
  metrics.sampled('gauge', 'gateway_bfd_session_up', 'Whether a BGP peer answers BFD.', ['peer'], () =>
    (last.sessions ?? []).map(({ peerAddress: peer, bfd }) => [{ peer }, Number(bfd)]),
  );
  const announced = metrics.gauge('gateway_bgp_announced_addresses', 'Addresses that it announces by BGP.');
  return (state) => {
    if (state.held && !last.held) takeovers.inc();
    holder.set(Number(state.held !== undefined));
    announced.set(state.announced?.length ?? 0);
    last = state;
  };
}
