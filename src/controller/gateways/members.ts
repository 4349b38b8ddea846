import type { BalancerMember } from '../../model/api/balancer';
import { MEMBER_INDEXES } from '../../model/net/next-hops';
import { oldestFirst } from '../../model/oldest-first';
import type { GatewayStatus } from '../caches/gateway-statuses';
import type { CachedGateway } from '../caches/gateway-pods';

/** A gateway pod, with all that is known of it. */
export interface ObservedGateway {
  readonly pod: CachedGateway;
  readonly status?: GatewayStatus;
  /** Its Node is deleted. */
  readonly nodeGone: boolean;
  /** Its Node is deleted, or it isn't Ready and its agent has fallen silent. An agent can be down by itself. */
  readonly lost: boolean;
  /** Its entry in the balancer's status. */
  readonly member?: BalancerMember;
}

export function observeGateways(
  pods: Iterable<CachedGateway>,
  members: readonly BalancerMember[],
  known: { statusOf(pod: CachedGateway): GatewayStatus | undefined; hasNode(name: string): boolean },
  nowMs: number,
): ObservedGateway[] {
  return oldestFirst(pods).map((pod) => {
    const status = known.statusOf(pod);
    const nodeGone = pod.node !== undefined && !known.hasNode(pod.node);
    const lost = nodeGone || (!pod.ready && status !== undefined && status.silentAtMs <= nowMs);
    return { pod, status, nodeGone, lost, member: members.find(({ uid }) => uid === pod.uid) };
  });
}

export function isStaying({ pod }: ObservedGateway): boolean {
  return !pod.terminating && !pod.finished;
}

/**
 * Its sandbox was made anew, as after a reboot, and got other addresses. It would hear no advert and take
 * over, so it is replaced by a pod that waits to be admitted.
 */
export function hasMoved({ pod, member }: ObservedGateway): boolean {
  return member?.admitted === true && pod.addresses.some((address) => !member.addresses.includes(address));
}

/** Its agent and its own readiness probe must agree, since the agent's report may be out of date. */
export function hasDeadLink({ pod }: ObservedGateway): boolean {
  return pod.deadLink !== undefined && !pod.ready;
}

/** It holds the VIPs, or could take them over. */
export function isHealthy(gateway: ObservedGateway): boolean {
  const { pod, lost, member, status } = gateway;
  return isStaying(gateway) && pod.ready && !lost && member?.admitted === true && status !== undefined;
}

/** One whose container can't start or whose link is gone never reports a new peer, and so would keep every newcomer out. */
function isRunning(gateway: ObservedGateway): boolean {
  const { pod, lost, member, status } = gateway;
  const hasStarted = pod.waitingReason === undefined || status?.holder === true;
  return member?.admitted === true && isStaying(gateway) && !lost && hasStarted && !hasDeadLink(gateway);
}

export function membersOf(gateways: readonly ObservedGateway[]): BalancerMember[] {
  const running = gateways.filter(isRunning);
  const listed = gateways.filter(({ pod }) => !pod.finished);
  const indexes = assignIndexes(listed);
  return listed.map((gateway) => {
    const {
      pod: { name, uid, node, addresses, mac, staticAddresses },
      member,
    } = gateway;
    // One that hasn't been reported yet hasn't started, and will start from a list that has this one.
    const isKnown = running.every(({ status }) => status?.peers.includes(uid) ?? true);
    return {
      name,
      uid,
      node,
      // Its peers know it by these. With any others on its link it runs no VRRP: see `hasMoved`.
      addresses: member?.admitted ? member.addresses : addresses,
      mac,
      staticAddresses: staticAddresses.length > 0 ? staticAddresses : undefined,
      admitted: member?.admitted === true || (addresses.length > 0 && isKnown),
      index: indexes.get(gateway),
      publicKey: gateway.status?.publicKey ?? member?.publicKey,
      bgp: gateway.pod.speaksBgp ? bgpOf(gateway) : undefined,
    };
  });
}

/** Each keeps its own. A new one shares an index only with one that is leaving, and only if none is free. */
function assignIndexes(gateways: readonly ObservedGateway[]): Map<ObservedGateway, number | undefined> {
  const indexes = new Map(gateways.map((each) => [each, each.member?.index]));
  const freeOf = (others: readonly ObservedGateway[]): number | undefined =>
    [...Array(MEMBER_INDEXES).keys()].find((index) => others.every((each) => indexes.get(each) !== index));
  for (const each of gateways)
    indexes.set(each, indexes.get(each) ?? freeOf(gateways) ?? freeOf(gateways.filter(isStaying)));
  return indexes;
}

/** A dead node never withdraws its agent's report. */
function bgpOf({ status, lost }: ObservedGateway): BalancerMember['bgp'] {
  const report = lost ? undefined : status;
  return { announcing: report?.announcing === true, sessions: report?.sessions ?? [] };
}

export function holderOf(
  gateways: readonly ObservedGateway[],
  active: string | undefined,
): ObservedGateway | undefined {
  const sinceMs = ({ status }: ObservedGateway): number => status?.holderSinceMs ?? 0;
  return gateways
    .filter((each) => each.status?.holder && !each.lost && !each.pod.finished && !hasDeadLink(each))
    .sort(
      (a, b) => sinceMs(b) - sinceMs(a) || Number(b.pod.name === active) - Number(a.pod.name === active),
    )[0];
}
