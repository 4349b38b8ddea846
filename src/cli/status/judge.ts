import { SYSTEM_NAMESPACE } from '../../model/names';
import type { Problem } from '../check';
import {
  agentOn,
  agentProblems,
  controllerProblems,
  installProblems,
  type AgentState,
  type ControllerState,
} from '../cluster/daemons';
import type { Facts } from '../cluster/facts';
import {
  reportBalancer,
  reportClaim,
  reportPool,
  type BalancerReport,
  type ClaimReport,
  type PoolReport,
} from '../cluster/outside';
import type { StatusFacts } from './gather';
import { multusProblems } from './multus';
import { reportNetworks, type NetworkReport } from './networks';
import { reportService, type ServiceReport } from './services';

export interface Status {
  /** Absent: all. */
  readonly namespace?: string;
  /** Whether Byway itself is in order. A tenant's broken Service doesn't make it otherwise. */
  readonly healthy: boolean;
  readonly controller?: ControllerState;
  readonly nodes: readonly AgentState[];
  readonly networks: readonly NetworkReport[];
  readonly services: readonly ServiceReport[];
  readonly pools: readonly PoolReport[];
  readonly balancers: readonly BalancerReport[];
  readonly claims: readonly ClaimReport[];
  /** Of the installation. */
  readonly problems: readonly Problem[];
  /** What the user may not read. */
  readonly hidden: readonly string[];
}

export function judgeStatus(gathered: StatusFacts): Status {
  const { namespace, services, facts, thickMultus } = gathered;
  const networks = reportNetworks(gathered);
  const nodes = nodesOf(facts);
  const problems = [
    ...(facts.daemons ? controllerProblems(facts.daemons.controller) : []),
    ...nodeProblems(nodes, facts),
    ...multusProblems(facts, thickMultus, new Set(networks.flatMap(({ attachments }) => attachments))),
  ];
  const parts = {
    [`Leases in ${SYSTEM_NAMESPACE}`]: facts.daemons,
    PodNetworks: facts.podNetworks,
    AddressPools: facts.pools,
    LoadBalancers: facts.balancers,
    LoadBalancerClaims: facts.claims,
  };
  return {
    namespace,
    healthy: problems.every(({ severity }) => severity !== 'error'),
    controller: facts.daemons?.controller,
    nodes,
    networks,
    services: services.map((service) => reportService(service, facts)),
    pools: facts.pools?.map(reportPool) ?? [],
    balancers: facts.balancers?.map(reportBalancer) ?? [],
    claims: facts.claims?.map(reportClaim) ?? [],
    problems,
    hidden: Object.entries(parts).flatMap(([name, part]) => (part ? [] : name)),
  };
}

/** A Lease outlives its Node for a while, so the Nodes decide where they can be read. */
function nodesOf({ daemons, nodes }: Facts): readonly AgentState[] {
  if (!daemons) return [];
  return nodes ? [...nodes.keys()].map((node) => agentOn(daemons, node)) : daemons.agents;
}

/** A node may be left without an agent on purpose, which matters only if a pod there has a secondary network. */
function nodeProblems(nodes: readonly AgentState[], { pods }: Facts): Problem[] {
  const inNeed = new Set(
    [...pods.values()].flat().flatMap((pod) => (pod.requested.length > 0 ? (pod.nodeName ?? []) : [])),
  );
  const noneAtAll = nodes.every(({ state }) => state === 'Absent');
  return nodes
    .filter(({ node, state }) => state !== 'Absent' || noneAtAll || inNeed.has(node))
    .flatMap((agent) => [...agentProblems(agent), ...installProblems(agent)]);
}
