/** Each filter's verdict on one connection, as far as the user may read what it rests on. Pure. */
import { type DestinationPort, judgeConnection, type PolicyVerdict } from '../../../diagnosis/connection';
import { peerAddressesOf, sharedAddressesOf } from '../../../diagnosis/peer-addresses';
import { ADDRESS_CONDITION } from '../../../model/api/address-condition';
import type { Address } from '../../../model/net/address';
import { GATEWAY_NAMESPACE } from '../../../model/api/names';
import type { AttachmentName } from '../../../model/npwg/attachment-name';
import { type PeerSelector, selectsPeer } from '../../../model/policy/peer-selector';
import type { Direction } from '../../../model/policy/policy';
import type { FilterKind } from '../../../proxy/policy/filter';
import { backendOf, type ClusterFacts } from '../../cluster/facts';
import type { PodFacts } from '../../cluster/pods';
import { mayListPolicies, POLICY_TOO_LARGE, unenforcedPolicy } from '../../cluster/policies';
import { type NamedRules, policiesOn, visibilityRules } from './filters';

export interface ConnectionEnd {
  /** A pod's `namespace/name`, or what else it is. */
  readonly name: string;
  /** Absent for a client that could be anyone. */
  readonly address?: Address;
  readonly pod?: PodFacts;
}

export interface PodConnection {
  readonly attachment: AttachmentName;
  readonly from: ConnectionEnd;
  readonly to: ConnectionEnd;
  /** Absent: the user named none, and the destination declares none. */
  readonly port?: DestinationPort;
}

/** `policy` and `policies` name Services in a verdict on visibility. Each `why` can follow "as". */
export type FilterVerdict =
  | PolicyVerdict
  | { readonly verdict: 'same pod' }
  | { readonly verdict: 'unknown'; readonly why: string }
  /** The rule is meant to allow it, but agents don't know the other end as a peer. */
  | { readonly verdict: 'unpublished'; readonly policy: string; readonly rule: string; readonly why: string };

export type FilterVerdicts = Readonly<Record<FilterKind, FilterVerdict>>;

const NOT_ISOLATED = { verdict: 'not isolated' } as const;
const NO_POD_NETWORKS = 'you may not read PodNetworks, and a policy names another attachment';

export function judgeFilters(facts: ClusterFacts, connection: PodConnection): FilterVerdicts {
  const { from, to } = connection;
  if (from.pod && from.pod.uid === to.pod?.uid) {
    const same = { verdict: 'same pod' } as const;
    return { egress: same, ingress: same, visibility: same };
  }
  return {
    egress: judgePolicies(facts, connection, 'egress'),
    ingress: judgePolicies(facts, connection, 'ingress'),
    visibility: judgeVisibility(facts, connection),
  };
}

/** The end whose rules decide, and the other. */
export function endsOf({ from, to }: PodConnection, kind: FilterKind): [ConnectionEnd, ConnectionEnd] {
  return kind === 'egress' ? [from, to] : [to, from];
}

function judgePolicies(facts: ClusterFacts, connection: PodConnection, direction: Direction): FilterVerdict {
  const [{ pod, address }] = endsOf(connection, direction);
  if (!pod) {
    const isHidden = direction === 'ingress' && address && facts.podsOnlyFrom !== undefined;
    return isHidden ? unknown('no pod that you can see has that address') : NOT_ISOLATED;
  }
  if (!mayListPolicies(facts, pod.namespace))
    return unknown(`you may not list the MultiNetworkPolicies of namespace ${pod.namespace}`);
  const { certain, possible } = policiesOn(facts, pod, connection.attachment);
  const found = judgeRules(facts, connection, direction, certain);
  const isSettled =
    found.verdict === 'allowed' ||
    judgeRules(facts, connection, direction, [...certain, ...possible]).verdict === found.verdict;
  return isSettled ? asEnforced(pod, certain, found) : unknown(NO_POD_NETWORKS);
}

function judgeVisibility(facts: ClusterFacts, connection: PodConnection): FilterVerdict {
  const { from, to, attachment, port } = connection;
  // Without a client, the step for the Service's visibility says who may connect.
  if (!to.pod || to.pod.namespace === GATEWAY_NAMESPACE || !port || !from.address) return NOT_ISOLATED;
  const { namespace } = to.pod;
  if ((facts.namespace ?? namespace) !== namespace)
    return unknown(`the Services of namespace ${namespace} weren't read`);
  const rules = visibilityRules(facts, to.pod, attachment, port);
  return asEnforced(to.pod, rules, judgeRules(facts, connection, 'ingress', rules));
}

function asEnforced(pod: PodFacts, rules: readonly NamedRules[], verdict: FilterVerdict): FilterVerdict {
  const problem = unenforcedPolicy(pod);
  if (!problem || verdict.verdict === 'not isolated') return verdict;
  return problem.reason === POLICY_TOO_LARGE
    ? { verdict: 'denied', policies: rules.map(({ name }) => name) }
    : unknown("the pod's agent doesn't enforce the rules as written");
}

/** By the peers that agents know, then by those that they should know, then by all that there may be. */
function judgeRules(
  facts: ClusterFacts,
  connection: PodConnection,
  direction: Direction,
  policies: readonly NamedRules[],
): FilterVerdict {
  const { to, port, attachment } = connection;
  const [, peer] = endsOf(connection, direction);
  const namedPorts = to.pod?.running?.namedPorts ?? [];
  const judge = (isPeer: (selector: PeerSelector) => boolean, rules = policies): PolicyVerdict =>
    judgeConnection(rules, direction, { peer: peer.address, port, namedPorts, isPeer });
  const isSelected = (selector: PeerSelector): boolean =>
    peer.pod !== undefined && selectsPeer(selector, peer.pod, facts.namespaces?.get(peer.pod.namespace));

  const known = judge((selector) => isSelected(selector) && isPublished(facts, attachment, peer, selector));
  if (known.verdict !== 'denied') return known;
  const meant = peer.address ? judge(isSelected) : known;
  if (meant.verdict === 'allowed') return withoutEvidence(facts, peer, meant);

  const doubt = doubtOnPeer(facts, peer);
  const mayBeSelected = (selector: PeerSelector): boolean =>
    doubt !== undefined && (!peer.pod || typeof selector.namespaces !== 'string')
      ? isSelected({ ...selector, namespaces: [] }) || !peer.pod
      : isSelected(selector);
  // An unseen destination may have any named port, and an unknown client any address.
  const widened = policies.map(({ name, [direction]: rules }) => ({
    name,
    [direction]: rules?.map(({ index, peers, ports }) => ({
      index,
      peers: peer.address && peers,
      ports: port && (to.pod || doubt === undefined) ? ports : undefined,
    })),
  }));
  if (judge(mayBeSelected, widened).verdict === 'denied') return known;
  return unknown(
    (port ?? !peer.address) && doubt ? doubt : 'the rules depend on the port, and none is named',
  );
}

function doubtOnPeer({ podsOnlyFrom, namespaces }: ClusterFacts, peer: ConnectionEnd): string | undefined {
  if (!peer.address) return "the rules depend on the client's address, which is unknown";
  if (!peer.pod) return podsOnlyFrom === undefined ? undefined : `you can see no pod for ${peer.name}`;
  return namespaces ? undefined : 'a rule selects namespaces, which you may not list';
}

function isPublished(
  { peers, networks }: ClusterFacts,
  attachment: AttachmentName,
  { address }: ConnectionEnd,
  { id }: PeerSelector,
): boolean {
  return (address ? (peers?.get(address) ?? []) : []).some(
    (entry) =>
      entry.selectors.includes(id) && networks.keyOf(entry.attachment) === networks.keyOf(attachment),
  );
}

/** One who may not read the PeerSlices can still see whether the pod has what the controller makes them from. */
function withoutEvidence(
  facts: ClusterFacts,
  { pod, address }: ConnectionEnd,
  allowed: Extract<PolicyVerdict, { verdict: 'allowed' }>,
): FilterVerdict {
  const { peer } = pod ?? {};
  const shared = (facts.balancers ?? []).flatMap(({ status = {} }) =>
    peer ? sharedAddressesOf(peer, status) : [],
  );
  const listed = pod && peer ? [...peerAddressesOf(peer, backendOf(facts, pod)), ...shared] : [];
  const unpublished = (why: string): FilterVerdict => ({ ...allowed, verdict: 'unpublished', why });
  if (!listed.some((each) => each.address === address))
    return unpublished(`its condition ${ADDRESS_CONDITION} lacks that address`);
  return facts.peers ? unpublished('no PeerSlice has that address for the selector') : allowed;
}

function unknown(why: string): FilterVerdict {
  return { verdict: 'unknown', why };
}
