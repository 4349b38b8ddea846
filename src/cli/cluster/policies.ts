/** MultiNetworkPolicies as the daemons enforce them, and what is wrong with them. */
import { unknownNetworks } from '../../diagnosis/policy-problems';
import { keyOf, type MultiNetworkPolicy, type PeerSlice } from '../../kube/objects';
import { GATEWAY_NAMESPACE } from '../../model/api/names';
import { type ParsedPeers, readPeerSlice } from '../../model/api/peer-slice';
import { append } from '../../model/groups';
import type { Address } from '../../model/net/address';
import { splitAttachmentName } from '../../model/npwg/attachment-name';
import { withinLimits } from '../../model/policy/limits';
import { type PolicyInfo, readPolicy } from '../../model/policy/read-policy';
import type { Problem } from '../../model/problem';
import { matches } from '../../model/selector';
import { withSeverity, warning } from '../check';
import type { ClusterFacts } from './facts';
import type { PodFacts } from './pods';

export interface PolicyFacts {
  /** By namespace. */
  readonly policies: ReadonlyMap<string, readonly PolicyInfo[]>;
  /** The namespaces whose policies the user may list. */
  readonly policiesFrom: 'all' | ReadonlySet<string>;
  /** The PeerSlices' entries that have each address. Absent if the user may not read them. */
  readonly peers?: ReadonlyMap<Address, readonly ParsedPeers[]>;
}

export const POLICY_TOO_LARGE = 'PolicyTooLarge';

export function readPolicies(objects: readonly MultiNetworkPolicy[]): PolicyFacts['policies'] {
  const byNamespace = new Map<string, PolicyInfo[]>();
  for (const object of objects) append(byNamespace, object.metadata.namespace, readPolicy(object));
  return new Map([...byNamespace].map(([namespace, policies]) => [namespace, withinLimits(policies)]));
}

export function readPeers(slices: readonly PeerSlice[]): PolicyFacts['peers'] {
  const peers = new Map<Address, ParsedPeers[]>();
  for (const entry of slices.flatMap((slice) => readPeerSlice(slice).entries))
    for (const address of entry.addresses) append(peers, address, entry);
  return peers;
}

export function mayListPolicies({ policiesFrom }: PolicyFacts, namespace: string): boolean {
  // Gateways are not filtered, whatever their namespace has.
  return namespace === GATEWAY_NAMESPACE || policiesFrom === 'all' || policiesFrom.has(namespace);
}

/** Those whose `podSelector` matches, for whichever networks they are. */
export function policiesMatching({ policies }: PolicyFacts, { namespace, labels }: PodFacts): PolicyInfo[] {
  return policies.get(namespace)?.filter(({ podSelector }) => matches(podSelector, labels)) ?? [];
}

/** As the controller's Events have them. */
export function policyWarnings(
  { attachments, attachmentsFrom }: ClusterFacts,
  policy: PolicyInfo,
): Problem[] {
  const unknown = unknownNetworks(
    policy,
    (name) =>
      attachments.has(name) ||
      (attachmentsFrom !== 'all' && !attachmentsFrom.has(splitAttachmentName(name).namespace)),
  );
  return [...policy.problems, ...unknown].map((problem) =>
    withSeverity('warning', { ...problem, cause: `In policy ${keyOf(policy)}: ${problem.cause}` }),
  );
}

/** A warning, if the pod's agent says that its policies don't hold as written. */
export function unenforcedPolicy(pod: PodFacts): Problem | undefined {
  const cause = pod.report?.policyProblem;
  if (cause === undefined) return undefined;
  return warning(
    // The report has only the words of the agent's Event.
    cause.startsWith('is isolated') ? POLICY_TOO_LARGE : 'PolicyNotEnforced',
    `The pod ${keyOf(pod)} ${cause}`,
    `For the cure, read the Events in "kubectl -n ${pod.namespace} describe pod ${pod.name}"`,
  );
}
