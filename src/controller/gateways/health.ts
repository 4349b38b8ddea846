import { bgpProblems } from '../../diagnosis/bgp';
import type { LoadBalancer } from '../../kube/objects';
import { activeMembers, REPLICATION_PORT } from '../../model/api/balancer';
import { bitsPerSecond, formatBandwidth } from '../../model/api/bandwidth';
import { printable, type Problem } from '../../model/problem';
import { GATEWAY_NAMESPACE } from '../../model/api/names';
import { type CachedBalancer, type CachedClass, bandwidthOf } from '../caches/custom-resources';
import { trueUnless, type StatusUpdate } from '../status-writer';
import { hasDeadLink, isHealthy, isStaying, membersOf, type ObservedGateway } from './members';

export interface BalancerHealth {
  readonly gateways: readonly ObservedGateway[];
  readonly holder?: ObservedGateway;
}

export const NO_ROUTER_ID = {
  reason: 'TooManyLoadBalancers',
  cause: "All 255 VRRP router IDs of the balancer's network are in use",
  cure: 'Delete another balancer',
  mayBeTransient: true,
};

export function staticAddressesExhausted({ name }: CachedClass): Problem {
  return {
    reason: 'GatewayAddressesExhausted',
    cause: `Other pods have all of class ${name}'s gateway addresses`,
    cure: 'Add to its spec.gateway.addresses: each pod needs one of each family',
    mayBeTransient: true,
  };
}

export function gatewayLinkLost(gateways: readonly ObservedGateway[]): Problem | undefined {
  const { pod } = gateways.find((each) => isStaying(each) && hasDeadLink(each)) ?? {};
  return (
    pod && {
      reason: 'GatewayLinkLost',
      cause: `A gateway on node ${pod.node ?? ''} has lost its link to the balancer's network`,
      cure: "Restore the node's link. If the pod stays and another node has a working link, delete the pod",
    }
  );
}

/** What is wrong although the pods run. */
export function problemsInService(
  { status }: CachedBalancer,
  gateways: readonly ObservedGateway[],
): Problem[] {
  const members = membersOf(gateways).filter(({ uid }) =>
    gateways.some((each) => each.pod.uid === uid && isStaying(each)),
  );
  return [...bgpProblems({ ...status, members }), ...connectionsNotShared(gateways.filter(isHealthy))];
}

function connectionsNotShared(healthy: readonly ObservedGateway[]): Problem[] {
  // One that isn't listed with a key is of an earlier release, or the CRD is.
  const pairs = healthy.flatMap(({ pod: to, status }) =>
    healthy.flatMap(({ pod: from, member }) => {
      const lacksKey = from !== to && status?.publicKey !== undefined && member?.publicKey === undefined;
      return lacksKey || status?.unsynced?.includes(from.uid) ? { from, to } : [];
    }),
  );
  return pairs.slice(0, 1).map(({ from, to }) => ({
    reason: 'ConnectionsNotShared',
    cause: `The gateway on ${to.node ?? ''} doesn't get the connections of the one on ${from.node ?? ''}, so a failover would end them`,
    cure: `Let the network carry TCP port ${REPLICATION_PORT} between the gateways. Check that both nodes' agents run, and that the CRDs are this release's`,
    mayBeTransient: true,
  }));
}

export function overcommitted(
  balancer: CachedBalancer,
  ofClass: CachedClass | undefined,
): Problem | undefined {
  const [bandwidth, allocated] = [bandwidthOf(balancer, ofClass), bitsPerSecond(balancer.status.allocated)];
  if (!ofClass || allocated <= bandwidth) return undefined;
  return {
    reason: 'Overcommitted',
    dedupKey: '',
    cause: `Its bandwidth was lowered to ${formatBandwidth(bandwidth)}, and its claims keep the ${formatBandwidth(allocated)} that they have`,
    cure: 'Raise spec.bandwidth, or have claims ask for less',
  };
}

export function balancerStatus(
  balancer: CachedBalancer,
  ofClass: CachedClass | undefined,
  { gateways, holder }: BalancerHealth,
  problem: Problem | undefined,
): StatusUpdate<LoadBalancer> {
  const members = membersOf(gateways);
  // Without a session no gateway is Ready, and the session's problem says why.
  const shortage = problem ?? shortageOf(gateways, ofClass?.spec.gateway.replicas ?? 1);
  const degraded = trueUnless('Degraded', 'AllGatewaysReady', shortage ?? overcommitted(balancer, ofClass));
  const isServing = activeMembers({ members, active: holder?.pod.name }).length > 0;
  const phase = isServing ? 'Ready' : 'Pending';
  return {
    status: {
      phase: balancer.deleting ? 'Terminating' : phase,
      members,
      active: holder?.pod.name,
    },
    conditions: [
      trueUnless('Ready', 'GatewayActive', isServing ? undefined : (shortage ?? NO_HOLDER)),
      { ...degraded, holds: !degraded.holds },
    ],
  };
}

const NO_HOLDER = {
  reason: 'NoHolder',
  cause: 'No gateway has won the election yet',
  cure: `If that lasts, read the logs of the pods in ${GATEWAY_NAMESPACE}`,
};

function shortageOf(gateways: readonly ObservedGateway[], replicas: number): Problem | undefined {
  const healthy = gateways.filter(isHealthy).length;
  if (healthy >= replicas) return undefined;
  const unhealthy = gateways.find((each) => isStaying(each) && !isHealthy(each));
  return {
    reason: 'GatewaysNotReady',
    cause: `${healthy} of ${replicas} gateways are ready${unhealthy ? `: pod ${unhealthy.pod.name} ${whyUnhealthy(unhealthy)}` : ''}`,
    cure: `If that lasts, see "kubectl -n ${GATEWAY_NAMESPACE} describe pods"; each needs a node with a running agent and a working link, and without BGP a node of its own`,
  };
}

function whyUnhealthy(gateway: ObservedGateway): string {
  const { pod, lost, member, status } = gateway;
  if (lost) return `is on node ${pod.node ?? ''}, which is silent`;
  if (hasDeadLink(gateway)) return `has lost its link on node ${pod.node ?? ''}`;
  if (pod.waitingReason !== undefined) return `is waiting (${printable(pod.waitingReason)})`;
  if (pod.addresses.length === 0) return 'has no address on the network';
  if (!status) return "hasn't been reported by its node's agent";
  return member?.admitted ? "isn't Ready" : 'waits for the running gateways to be told of it';
}
