import { trimService, type ServiceInfo } from '../../diagnosis/objects/service';
import { membersOf, type BackendCandidate, type DesiredEndpoint } from '../../diagnosis/desired-endpoints';
import { keyOf, type EndpointSlice, type Service, type SliceEndpoint } from '../../kube/objects';
import { FAMILIES } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { ServedIntent } from '../../model/service/intent';
import { slicesInUse } from '../../proxy/services/resolve';
import { readSlice, type Slice } from '../../proxy/services/endpoint-slices';
import type { Facts } from '../cluster/facts';
import type { PodFacts } from '../cluster/pods';
import type { PodLink } from '../../diagnosis/objects/pod-links';
import { eligiblePods, selects } from '../../diagnosis/pod-selection';

export interface Question {
  readonly service: Service;
  readonly client?: PodFacts;
  /** A number or a name. */
  readonly port?: string;
}

/** A slice that agents use, with the endpoints that they drop for not being ready. */
export type UsedSlice = Slice & { readonly endpoints: readonly SliceEndpoint[] };

/** A Service that Byway serves, worked out with the controller's and the agent's own functions. */
export interface Subject extends Question {
  readonly facts: Facts;
  readonly cached: ServiceInfo;
  readonly intent: ServedIntent;
  readonly selected: readonly PodFacts[];
  /** Those of the selected pods that have started. */
  readonly candidates: readonly BackendCandidate[];
  /** What the controller should have published. */
  readonly members: readonly DesiredEndpoint[];
  readonly allSlices: readonly EndpointSlice[];
  readonly slices: readonly UsedSlice[];
}

/** Gives `undefined` for a Service that Byway doesn't serve. */
export function subjectOf(question: Question, facts: Facts): Subject | undefined {
  const cached = trimService(question.service);
  if (!cached?.intent.served) return undefined;
  const { attachment, backends } = cached.intent;
  const allSlices = facts.slices.get(keyOf(cached)) ?? [];
  const slices = slicesInUse(
    { hasSelector: backends.from !== 'slices' },
    allSlices.flatMap(withEndpoints),
  ) as UsedSlice[];
  const published = slices.flatMap(({ endpoints }) => endpoints);

  const publishedAddresses = new Set(published.flatMap(({ addresses }) => addresses));

  const matching = (facts.pods.get(cached.namespace) ?? []).filter(
    (pod) => selects(cached, pod) && (pod.running !== undefined || backends.from !== 'unreadable-annotation'),
  );
  const selected = eligiblePods(cached, matching, () =>
    published.map(({ targetRef }) => targetRef?.uid ?? ''),
  );
  // One who may not read PodNetworks can still take the controller's word for what is on the network.
  const counts = (link: PodLink): boolean =>
    sameNetwork(facts, link.attachment, attachment) ||
    (!facts.podNetworks &&
      [link.IPv4, link.IPv6].some((address) => address && publishedAddresses.has(address)));
  const candidates = selected.flatMap(({ running: pod }) =>
    pod
      ? { pod, links: pod.links.filter(counts), node: facts.nodes ? facts.nodes.get(pod.nodeName ?? '') : {} }
      : [],
  );
  const members = candidates.flatMap((candidate) => membersOf(cached, candidate));
  return {
    ...question,
    facts,
    cached,
    intent: cached.intent,
    selected,
    candidates,
    members,
    allSlices,
    slices,
  };
}

function sameNetwork({ networks }: Facts, a: AttachmentName, b: AttachmentName): boolean {
  return networks.keyOf(a) === networks.keyOf(b);
}

export function asksForNetwork({ facts, intent }: Subject, pod: PodFacts): boolean {
  return pod.requested.some((attachment) => sameNetwork(facts, attachment, intent.attachment));
}

export function clientLinks({ facts, intent, client }: Subject): PodLink[] {
  return (
    client?.running?.links.filter((link) => sameNetwork(facts, link.attachment, intent.attachment)) ?? []
  );
}

/** Those of a pod's links or `network-status` entries that are on the Service's network. */
export function onNetwork<Link extends { readonly attachment?: AttachmentName }>(
  { facts, intent }: Subject,
  links: readonly Link[],
): Link[] {
  return links.filter(({ attachment }) => attachment && sameNetwork(facts, attachment, intent.attachment));
}

export function addressesOn(links: readonly PodLink[]): string[] {
  return links.flatMap((link) => FAMILIES.flatMap((family) => link[family] ?? []));
}

function withEndpoints(object: EndpointSlice): UsedSlice[] {
  const slice = readSlice(object);
  // The server writes an empty list as null.
  const endpoints = Array.isArray(object.endpoints) ? object.endpoints : [];
  return slice ? [{ ...slice, endpoints }] : [];
}
