/** What a node knows that decides who may talk to whom. Immutable: what hasn't changed keeps its identity. */
import type { Address } from '../../model/net/address';
import type { NamedPort } from '../../model/net/protocol';
import type { Policy } from '../../model/policy/policy';
import type { TargetPorts } from '../../model/policy/target-ports';
import type { PodReference } from '../../model/sandbox-record';
import type { Labels } from '../../model/selector';
import type { PeerGroup, PeerQuery } from './peers';

/** What the kernel can filter: nothing, a pod's own packets, or also those that it bridges. */
export const POLICY_SUPPORT = ['none', 'pods', 'bridges'] as const;
export type PolicySupport = (typeof POLICY_SUPPORT)[number];

export interface NodePolicy extends Policy {
  /** Those that its attachments are on. */
  readonly networks: readonly string[];
}

export interface ServingGateway {
  readonly addresses: readonly Address[];
  /** As hex, if it passes on the client's address, and so is known only by this. */
  readonly mac?: string;
}

export interface NodeTarget extends TargetPorts {
  readonly network: string;
  /** Only for a restricted Service. */
  readonly gateways?: readonly ServingGateway[];
}

export interface NamespacePolicies {
  readonly policies: readonly NodePolicy[];
  /** Those of all its Services on the networks where one is restricted. */
  readonly targets: readonly NodeTarget[];
}

export interface PodLabels {
  readonly labels: Labels;
  readonly namedPorts: readonly NamedPort[];
}

export interface PolicyView {
  readonly support: PolicySupport;
  /** Absent for a namespace that has neither a policy nor a restricted Service. */
  policiesIn(namespace: string): NamespacePolicies | undefined;
  /** For a pod of a namespace that has. Absent if the node hasn't seen it. */
  labelsOf(pod: PodReference): PodLabels | undefined;
  peersOf(query: PeerQuery): PeerGroup;
}
