import type { Lease } from '../../kube/objects';
import { AGENT_LEASE_PREFIX, AgentReport } from '../../model/agent-lease';
import { CONTROLLER_LEASE, SYSTEM_NAMESPACE } from '../../model/names';
import { error, type Problem } from '../check';
import { age } from '../output/words';

export interface AgentState {
  readonly node: string;
  /** `Behind`: it runs, and says that its node isn't current. `Absent`: none has ever reported. */
  readonly state: 'Current' | 'Behind' | 'Down' | 'Absent';
  readonly secondsSinceSeen?: number;
  readonly version?: string;
  readonly backend?: string;
  readonly pods?: number;
  readonly placement?: string;
  readonly multus?: string;
  readonly problem?: string;
  readonly installProblem?: string;
}

export interface ControllerState {
  readonly state: 'Running' | 'Down' | 'Absent';
  readonly leader?: string;
  readonly secondsSinceSeen?: number;
}

export interface Daemons {
  readonly controller: ControllerState;
  readonly agents: readonly AgentState[];
}

export function readDaemons(leases: readonly Lease[], nowMs: number): Daemons {
  const election = leases.find(({ metadata }) => metadata.name === CONTROLLER_LEASE);
  return {
    controller: election ? readController(election, nowMs) : { state: 'Absent' },
    agents: leases
      .filter(({ metadata }) => metadata.name.startsWith(AGENT_LEASE_PREFIX))
      .map((lease) => readAgent(lease, nowMs)),
  };
}

export function agentOn({ agents }: Daemons, node: string): AgentState {
  return agents.find((agent) => agent.node === node) ?? { node, state: 'Absent' };
}

function readController(lease: Lease, nowMs: number): ControllerState {
  const { held, secondsSinceSeen } = pulseOf(lease, nowMs);
  return held
    ? { state: 'Running', leader: lease.spec?.holderIdentity?.replace(/_[0-9a-f]+$/, ''), secondsSinceSeen }
    : { state: 'Down', secondsSinceSeen };
}

function readAgent(lease: Lease, nowMs: number): AgentState {
  const { name, annotations = {} } = lease.metadata;
  const { held, secondsSinceSeen } = pulseOf(lease, nowMs);
  const problem = annotations[AgentReport.Problem];
  const pods = Number(annotations[AgentReport.Pods]);
  return {
    node: name.slice(AGENT_LEASE_PREFIX.length),
    state: held ? (problem ? 'Behind' : 'Current') : 'Down',
    secondsSinceSeen,
    version: annotations[AgentReport.Version],
    backend: annotations[AgentReport.Backend],
    pods: Number.isInteger(pods) ? pods : undefined,
    placement: annotations[AgentReport.Placement],
    multus: annotations[AgentReport.Multus],
    problem,
    installProblem: annotations[AgentReport.InstallProblem],
  };
}

function pulseOf({ spec = {} }: Lease, nowMs: number): { held: boolean; secondsSinceSeen?: number } {
  if (!spec.renewTime) return { held: false };
  const secondsSinceSeen = Math.max(0, Math.round((nowMs - Date.parse(spec.renewTime)) / 1000));
  const held = Boolean(spec.holderIdentity) && secondsSinceSeen <= (spec.leaseDurationSeconds ?? 0);
  return { held, secondsSinceSeen };
}

export function agentProblems({ node, state, secondsSinceSeen, problem }: AgentState): Problem[] {
  const look = `"kubectl -n ${SYSTEM_NAMESPACE} get pods --field-selector spec.nodeName=${node}"`;
  switch (state) {
    case 'Current':
      return [];
    case 'Behind': {
      const cause = `The agent on ${node} reports that ${problem ?? ''}`;
      return [error('AgentBehind', cause, `Run "byway doctor" on ${node}`)];
    }
    case 'Down': {
      const cause = `The agent on ${node} is down${lastSeen(secondsSinceSeen)}, so the pods there keep their Services as they were then`;
      return [error('AgentDown', cause, `Find its pod with ${look}, and read its log`)];
    }
    case 'Absent': {
      const cause = `No agent is running on ${node}, so the pods there get no Services`;
      return [error('AgentDown', cause, `Check that the agent's DaemonSet covers the node, with ${look}`)];
    }
  }
}

/** Apart from `agentProblems`, as it doesn't touch the pods that already run. */
export function installProblems({ node, installProblem }: AgentState): Problem[] {
  if (installProblem === undefined) return [];
  const cause = `The plugin is not in place on ${node}: ${installProblem.replace(/\.$/, '')}`;
  return [error('PluginNotInstalled', cause, `Run "byway doctor" on ${node}`)];
}

export function controllerProblems({ state, secondsSinceSeen }: ControllerState): Problem[] {
  if (state === 'Running') return [];
  const cause = `The controller is down${lastSeen(secondsSinceSeen)}, so backends don't follow their pods`;
  const cure = `Find its pods with "kubectl -n ${SYSTEM_NAMESPACE} get pods", and read their logs`;
  return [error('ControllerDown', cause, cure)];
}

function lastSeen(seconds: number | undefined): string {
  return seconds === undefined ? '' : ` (last seen ${age(seconds)} ago)`;
}
