import { SYSTEM_NAMESPACE } from '../../model/api/names';
import { warning } from '../check';
import {
  agentOn,
  agentProblems,
  agentWarnings,
  controllerProblems,
  installProblems,
  type AgentState,
  type ControllerState,
} from '../cluster/daemons';
import type { ClusterFacts } from '../cluster/facts';
import type { RefusedPod } from '../cluster/isolation';
import {
  reportBalancer,
  reportClaim,
  reportPool,
  type BalancerReport,
  type ClaimReport,
  type PoolReport,
} from '../cluster/balancer-reports';
import type { PodFacts } from '../cluster/pods';
import { mayListPolicies } from '../cluster/policies';
import { age } from '../output/words';
import type { StatusFacts } from './gather';
import { reportIngresses, type IngressReport } from './ingresses';
import { multusProblems } from './multus';
import { networkWarnings, reportNetworks, type NetworkReport } from './networks';
import { podProblems, podsIn, policyProblems, reportRefusals } from './pods';
import { reportRanges, type RangeReport } from './ranges';
import { reportService, type ServiceReport } from './services';
import type { Problem } from '../../model/problem';

export interface StatusReport {
  /** Absent: all. */
  readonly namespace?: string;
  /**
   * Whether Byway itself is in order. A tenant's broken Service doesn't make it otherwise. Absent if nothing failed,
   * but the user may not read all that could.
   */
  readonly healthy?: boolean;
  readonly controller?: ControllerState;
  readonly nodes: readonly AgentState[];
  readonly networks: readonly NetworkReport[];
  /** Of Byway's IPAM. */
  readonly ranges: readonly RangeReport[];
  readonly services: readonly ServiceReport[];
  readonly ingresses: readonly IngressReport[];
  readonly pools: readonly PoolReport[];
  readonly balancers: readonly BalancerReport[];
  readonly claims: readonly ClaimReport[];
  /** Running pods whose next start namespace isolation would refuse. */
  readonly refusedPods: readonly RefusedPod[];
  /** Of the installation, of policies and of pods. */
  readonly problems: readonly Problem[];
  /** What the user may not read. */
  readonly hidden: readonly string[];
}

export function judgeStatus(gathered: StatusFacts): StatusReport {
  const { namespace, services, facts, thickMultus } = gathered;
  const networks = reportNetworks(gathered);
  const nodes = nodesOf(facts);
  const refusals = reportRefusals(facts, namespace);
  const listed = new Set(networks.flatMap(({ attachments }) => attachments));
  const ipam = reportRanges(gathered, listed);
  const problems = [
    ...(facts.daemons ? controllerProblems(facts.daemons.controller) : []),
    ...nodeProblems(nodes, podsIn(facts, namespace)),
    ...multusProblems(facts, thickMultus, listed),
    ...networkWarnings(facts, networks),
    ...ipam.problems,
    ...refusals.problems,
    ...policyProblems(facts, namespace),
    ...podProblems(facts, namespace),
  ];
  const parts = {
    [`Leases in ${SYSTEM_NAMESPACE}`]: facts.daemons,
    Nodes: facts.nodes,
    PodNetworks: facts.podNetworks,
    MultiNetworkPolicies: mayListPolicies(facts, namespace ?? ''),
    PodAddresses: gathered.podAddresses,
    IPAddresses: gathered.poolAddresses,
    AddressPools: facts.pools,
    LoadBalancers: facts.balancers,
    LoadBalancerClaims: facts.claims,
    Ingresses: gathered.ingressFacts,
  };
  const seesAll = facts.daemons && facts.nodes && (gathered.podAddresses ?? ipam.ranges.length === 0);
  const hasFailed = problems.some(({ severity }) => severity === 'error');
  return {
    namespace,
    healthy: hasFailed || seesAll ? !hasFailed : undefined,
    controller: facts.daemons?.controller,
    nodes,
    networks,
    ranges: ipam.ranges,
    services: services.map((service) => reportService(service, facts)),
    ingresses: reportIngresses(gathered),
    pools: facts.pools?.map(reportPool) ?? [],
    balancers: facts.balancers?.map(reportBalancer) ?? [],
    claims: facts.claims?.map(reportClaim) ?? [],
    refusedPods: refusals.refused,
    problems,
    hidden: Object.entries(parts).flatMap(([name, part]) => (part ? [] : name)),
  };
}

/** A Lease outlives its Node for a while, so the Nodes decide where they can be read. */
function nodesOf({ daemons, nodes }: ClusterFacts): readonly AgentState[] {
  if (!daemons) return [];
  return nodes ? [...nodes.keys()].map((node) => agentOn(daemons, node)) : daemons.agents;
}

/** A node may be left without an agent on purpose, which matters only if a pod there has a secondary network. */
function nodeProblems(nodes: readonly AgentState[], pods: readonly PodFacts[]): Problem[] {
  const inNeed = new Set(pods.flatMap((pod) => (pod.requested.length > 0 ? (pod.nodeName ?? []) : [])));
  const noneAtAll = nodes.every(({ state }) => state === 'Absent');
  return nodes
    .filter(({ node, state }) => state !== 'Absent' || noneAtAll || inNeed.has(node))
    .flatMap((agent) => [
      ...agentProblems(agent),
      ...installProblems(agent),
      ...agentWarnings(agent),
      ...silence(agent),
    ]);
}

function silence({ node, overdue, secondsSinceSeen = 0 }: AgentState): Problem[] {
  if (!overdue) return [];
  const cause = `The agent on ${node} has been silent for ${age(secondsSinceSeen)}, so its reports on pods don't count`;
  return [
    warning(
      'AgentSilent',
      cause,
      "If it isn't down when its Lease runs out, compare that node's clock with the API server's",
    ),
  ];
}
