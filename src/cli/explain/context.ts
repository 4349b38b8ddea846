import { trimService, type ServiceInfo } from '../../diagnosis/objects/service';
import {
  desiredEndpointsOf,
  type BackendCandidate,
  type DesiredEndpoint,
} from '../../diagnosis/desired-endpoints';
import { keyOf, type EndpointSlice, type Service, type SliceEndpoint } from '../../kube/objects';
import { type Address, FAMILIES, parseAddresses } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { ServedIntent } from '../../model/service/intent';
import { slicesInUse } from '../../model/service/slices-in-use';
import { readSlice, type Slice } from '../../proxy/services/endpoint-slices';
import { backendOf, type ClusterFacts } from '../cluster/facts';
import type { PodFacts } from '../cluster/pods';
import type { PodLink } from '../../diagnosis/objects/pod-links';
import { eligiblePods, selects } from '../../diagnosis/pod-selection';

export interface ExplainRequest {
  readonly service: Service;
  readonly client?: PodFacts;
  /** A number or a name. */
  readonly port?: string;
}

/** A slice that agents use, with the endpoints that they drop for not being ready. */
export type UsedSlice = Slice & { readonly endpoints: readonly SliceEndpoint[] };

/** A Service that Byway serves, worked out with the controller's and the agent's own functions. */
export interface ExplainContext extends ExplainRequest {
  readonly facts: ClusterFacts;
  readonly info: ServiceInfo;
  readonly intent: ServedIntent;
  readonly selected: readonly PodFacts[];
  /** Those of the selected pods that have started. A guest's launchers are one. */
  readonly candidates: readonly BackendCandidate[];
  /** What the controller should have published. */
  readonly desired: readonly DesiredEndpoint[];
  readonly allSlices: readonly EndpointSlice[];
  readonly slices: readonly UsedSlice[];
}

/** Gives `undefined` for a Service that Byway doesn't serve. */
export function contextOf(request: ExplainRequest, facts: ClusterFacts): ExplainContext | undefined {
  const info = trimService(request.service);
  if (!info?.intent.served) return undefined;
  const { attachment, backends } = info.intent;
  const allSlices = facts.slices.get(keyOf(info)) ?? [];
  const slices = slicesInUse({ hasSelector: backends.from !== 'slices' }, allSlices.flatMap(withEndpoints));
  const published = slices.flatMap(({ endpoints }) => endpoints);

  const publishedAddresses = new Set(published.flatMap(({ addresses }) => addresses));

  const matching = (facts.pods.get(info.namespace) ?? []).filter(
    (pod) => selects(info, pod) && (pod.running !== undefined || backends.from !== 'unreadable-annotation'),
  );
  const selected = eligiblePods(info, matching, () => published.map(({ targetRef }) => targetRef?.uid ?? ''));
  // One who may not read PodNetworks can still take the controller's word for what is on the network.
  const counts = (link: PodLink): boolean =>
    sameNetwork(facts, link.attachment, attachment) ||
    (!facts.podNetworks &&
      [link.IPv4, link.IPv6].some((address) => address && publishedAddresses.has(address)));
  const candidates = [...new Set(selected.flatMap((pod) => backendOf(facts, pod) ?? []))].map((pod) => ({
    pod,
    links: pod.links.filter(counts),
    node: facts.nodes ? facts.nodes.get(pod.nodeName ?? '') : {},
  }));
  const desired = candidates.flatMap((candidate) => desiredEndpointsOf(info, candidate));
  return {
    ...request,
    facts,
    info,
    intent: info.intent,
    selected,
    candidates,
    desired,
    allSlices,
    slices,
  };
}

function sameNetwork({ networks }: ClusterFacts, a: AttachmentName, b: AttachmentName): boolean {
  return networks.keyOf(a) === networks.keyOf(b);
}

export function asksForNetwork({ facts, intent }: ExplainContext, pod: PodFacts): boolean {
  return pod.requested.some((attachment) => sameNetwork(facts, attachment, intent.attachment));
}

export function clientLinks({ facts, intent, client }: ExplainContext): PodLink[] {
  const links = (client && backendOf(facts, client))?.links ?? [];
  return links.filter((link) => sameNetwork(facts, link.attachment, intent.attachment));
}

/** Those of a pod's links or `network-status` entries that are on the Service's network. */
export function onNetwork<Link extends { readonly attachment?: AttachmentName }>(
  { facts, intent }: ExplainContext,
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

/** The backends on the Service's network that the node's agent finds not to answer. */
export function unreachableFrom({ facts, intent }: ExplainContext, node: string): Set<Address> {
  const own = facts.networks.keyOf(intent.attachment);
  const reported = facts.daemons?.byNode.get(node)?.unreachable ?? [];
  return new Set(
    parseAddresses(reported.flatMap(({ network, address }) => (network === own ? address : []))),
  );
}
