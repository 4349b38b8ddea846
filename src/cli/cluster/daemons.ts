import type { Lease } from '../../kube/objects';
import {
  AGENT_LEASE_PREFIX,
  AGENT_LEASE_SECONDS,
  AgentReport,
  CONTROLLER_PROBLEM,
  globalNamespacesIn,
  missingParentsIn,
  unreachableIn,
  warningsIn,
} from '../../model/api/agent-lease';
import { parseGatewayReports, type GatewayReport } from '../../model/api/gateway-report';
import { Annotation, CONTROLLER_LEASE, SYSTEM_NAMESPACE } from '../../model/api/names';
import { error, warning } from '../check';
import { age } from '../output/words';
import type { Problem } from '../../model/problem';

export const NO_LEASES = `you may not list the Leases in namespace ${SYSTEM_NAMESPACE}`;

const RENEWALS_PER_LEASE = 4;
export const RENEWAL_SECONDS = AGENT_LEASE_SECONDS / RENEWALS_PER_LEASE;
/** How late a renewal may be. */
const LATE_SECONDS = 2;

export interface AgentState {
  readonly node: string;
  /** `Behind`: it runs, and says that its node isn't current. `Absent`: none has ever reported. */
  readonly state: 'Current' | 'Behind' | 'Down' | 'Absent';
  readonly secondsSinceSeen?: number;
  readonly renewedAt?: string;
  /** Its Lease still holds, but it has missed a renewal. */
  readonly overdue?: boolean;
  readonly version?: string;
  readonly backend?: string;
  readonly pods?: number;
  readonly placement?: string;
  /** The node's plugin directory has no `byway`. */
  readonly lacksBinary?: true;
  readonly multus?: string;
  readonly problem?: string;
  readonly installProblem?: string;
  readonly warnings?: readonly string[];
  /** Absent until it has looked. */
  readonly missingParents?: readonly string[];
  /** Absent where Byway attaches no pods, or does so without isolation. */
  readonly globalNamespaces?: readonly string[];
  /** The backends that don't answer its pods. */
  readonly unreachable?: readonly { readonly network: string; readonly address: string }[];
  readonly gateways?: readonly GatewayReport[];
}

export interface ControllerState {
  /** `Behind`: it runs, and says that it can't follow the cluster. */
  readonly state: 'Running' | 'Behind' | 'Down' | 'Absent';
  readonly problem?: string;
  readonly leader?: string;
  readonly secondsSinceSeen?: number;
}

export interface DaemonStates {
  readonly controller: ControllerState;
  readonly agents: readonly AgentState[];
  readonly byNode: ReadonlyMap<string, AgentState>;
}

export function readDaemons(leases: readonly Lease[], nowMs: number): DaemonStates {
  const election = leases.find(({ metadata }) => metadata.name === CONTROLLER_LEASE);
  const agents = leases
    .filter(({ metadata }) => metadata.name.startsWith(AGENT_LEASE_PREFIX))
    .map((lease) => readAgent(lease, nowMs));
  return {
    controller: election ? readController(election, nowMs) : { state: 'Absent' },
    agents,
    byNode: new Map(agents.map((agent) => [agent.node, agent])),
  };
}

export function agentOn({ byNode }: DaemonStates, node: string): AgentState {
  return byNode.get(node) ?? { node, state: 'Absent' };
}

function readController(lease: Lease, nowMs: number): ControllerState {
  const { held, secondsSinceSeen } = leaseStateOf(lease, nowMs);
  if (!held) return { state: 'Down', secondsSinceSeen };
  const problem = lease.metadata.annotations?.[CONTROLLER_PROBLEM];
  const leader = lease.spec?.holderIdentity?.replace(/_[0-9a-f]+$/, '');
  return { state: problem ? 'Behind' : 'Running', leader, secondsSinceSeen, problem };
}

function readAgent(lease: Lease, nowMs: number): AgentState {
  const { name, annotations = {} } = lease.metadata;
  const { held, secondsSinceSeen } = leaseStateOf(lease, nowMs);
  const problem = annotations[AgentReport.Problem];
  const pods = Number(annotations[AgentReport.Pods]);
  const intervalSeconds = (lease.spec?.leaseDurationSeconds ?? 0) / RENEWALS_PER_LEASE;
  const gateways = parseGatewayReports(annotations[Annotation.Gateways]);
  return {
    node: name.slice(AGENT_LEASE_PREFIX.length),
    state: held ? (problem ? 'Behind' : 'Current') : 'Down',
    secondsSinceSeen,
    renewedAt: lease.spec?.renewTime,
    overdue:
      held && nowMs - Date.parse(lease.spec?.renewTime ?? '') > (intervalSeconds + LATE_SECONDS) * 1000,
    version: annotations[AgentReport.Version],
    backend: annotations[AgentReport.Backend],
    pods: Number.isInteger(pods) ? pods : undefined,
    placement: annotations[AgentReport.Placement],
    lacksBinary: AgentReport.NoBinary in annotations || undefined,
    multus: annotations[AgentReport.Multus],
    problem,
    installProblem: annotations[AgentReport.InstallProblem],
    warnings: warningsIn(annotations),
    missingParents: missingParentsIn(annotations),
    globalNamespaces: globalNamespacesIn(annotations),
    unreachable: unreachableIn(annotations),
    gateways: gateways.length > 0 ? gateways : undefined,
  };
}

function leaseStateOf({ spec = {} }: Lease, nowMs: number): { held: boolean; secondsSinceSeen?: number } {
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
      return [
        error(
          'AgentBehind',
          cause,
          `Find its pod with ${look} and read its log, or run "byway doctor --node ${node}"`,
        ),
      ];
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
  return [error('PluginNotInstalled', cause, `Run "byway doctor --node ${node}"`)];
}

/** The agent's last sentence is the cure. */
export function agentWarnings({ node, state, warnings = [] }: AgentState): Problem[] {
  if (state === 'Down') return [];
  return warnings.map((text) => {
    const sentences = text.replace(/\.$/, '').split('. ');
    const cure = (sentences.length > 1 ? sentences.pop() : undefined) ?? "Read the agent's log";
    return warning('AgentWarning', `On ${node}: ${sentences.join('. ')}`, cure);
  });
}

export function controllerProblems({ state, secondsSinceSeen, problem = '' }: ControllerState): Problem[] {
  if (state === 'Running') return [];
  const cure = `Find its pods with "kubectl -n ${SYSTEM_NAMESPACE} get pods", and read their logs`;
  if (state === 'Behind')
    return [
      error(
        'ControllerBehind',
        `Backends may not follow their pods, as the controller reports that ${problem}`,
        cure,
      ),
    ];
  const cause = `The controller is down${lastSeen(secondsSinceSeen)}, so backends don't follow their pods`;
  return [error('ControllerDown', cause, cure)];
}

function lastSeen(seconds: number | undefined): string {
  return seconds === undefined ? '' : ` (last seen ${age(seconds)} ago)`;
}
