import type { Lease } from '../../kube/objects';
import {
  AGENT_LEASE_PREFIX,
  AGENT_LEASE_SECONDS,
  globalNamespacesIn,
  missingParentsIn,
} from '../../model/api/agent-lease';
import { parseGatewayReports, type GatewayReport } from '../../model/api/gateway-report';
import { Annotation } from '../../model/api/names';

export interface AgentLease {
  readonly node: string;
  readonly renewTime?: string;
  readonly durationMs: number;
  readonly reports: readonly GatewayReport[];
  /** The links that attachments name and the node lacks. Absent until its agent has checked. */
  readonly missingParents?: readonly string[];
  /** Absent where Byway attaches no pods, or does so without isolation. */
  readonly globalNamespaces?: readonly string[];
}

export function trimAgentLease({ metadata, spec }: Lease): AgentLease | undefined {
  const { name, annotations = {} } = metadata;
  if (!name.startsWith(AGENT_LEASE_PREFIX)) return undefined;
  return {
    node: name.slice(AGENT_LEASE_PREFIX.length),
    renewTime: spec?.renewTime,
    durationMs: (spec?.leaseDurationSeconds ?? AGENT_LEASE_SECONDS) * 1000,
    reports: parseGatewayReports(annotations[Annotation.Gateways]),
    missingParents: missingParentsIn(annotations),
    globalNamespaces: globalNamespacesIn(annotations),
  };
}
