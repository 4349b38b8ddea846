import {
  type Address,
  type Family,
  familyOf,
  parseAddresses,
  parsePrefixes,
  type Prefix,
} from '../model/address';
import type { AttachmentName } from '../model/attachment-name';
import type { ServiceFields } from '../model/service-fields';
import { readServiceIntent } from '../model/service-intent';
import { packEndpoints, type Port, type Protocol, PROTOCOL_NUMBER, type ProxiedService } from './service';
import type { Slice, SliceMember } from './slices';

const DEFAULT_AFFINITY_SECONDS = 10_800;
const SOURCE_RANGES_ANNOTATION = 'service.beta.kubernetes.io/load-balancer-source-ranges';

export type ProxyFields = ServiceFields & {
  readonly metadata: { readonly name: string; readonly uid?: string };
  readonly spec?: {
    readonly clusterIPs?: readonly string[];
    readonly ports?: readonly { readonly name?: string; readonly protocol?: string; readonly port: number }[];
    readonly internalTrafficPolicy?: string;
    readonly externalTrafficPolicy?: string;
    readonly loadBalancerSourceRanges?: readonly string[];
    readonly sessionAffinity?: string;
    readonly sessionAffinityConfig?: { readonly clientIP?: { readonly timeoutSeconds?: number } };
  };
};

export interface ServicePort {
  readonly name: string;
  readonly protocol: Protocol;
  readonly port: number;
}

/** What a Service object asks of the data plane. */
export interface ServiceSpec {
  readonly namespace: string;
  readonly name: string;
  readonly uid?: string;
  readonly attachment: AttachmentName;
  readonly visibility?: 'namespace' | 'dmz';
  readonly hasSelector: boolean;
  readonly clusterIPs: readonly Address[];
  /** Sorted by protocol, then port. */
  readonly ports: readonly ServicePort[];
  readonly affinitySeconds?: number;
  /** `internalTrafficPolicy: Local`. */
  readonly local: boolean;
  /** `externalTrafficPolicy: Local`. */
  readonly externalLocal: boolean;
  /** Who may connect through a gateway. Absent: everyone. */
  readonly sourceRanges?: readonly Prefix[];
}

/** Where the clients are. */
export interface NodePlace {
  readonly name: string;
  readonly zone?: string;
}

export type Candidate = SliceMember & { readonly port: number };

/** Gives `undefined` for a Service that needs no rules: not ours, headless, or an ExternalName. */
export function readServiceSpec(service: ProxyFields): ServiceSpec | undefined {
  const intent = readServiceIntent(service);
  const { spec = {}, metadata } = service;
  const clusterIPs = parseAddresses(spec.clusterIPs);
  if (!intent.served || clusterIPs.length === 0) return undefined;
  const seconds = spec.sessionAffinityConfig?.clientIP?.timeoutSeconds ?? DEFAULT_AFFINITY_SECONDS;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    attachment: intent.attachment,
    visibility: intent.visibility,
    hasSelector: intent.backends.from !== 'slices',
    clusterIPs,
    ports: (spec.ports ?? [])
      .flatMap(({ name = '', protocol = 'TCP', port }) =>
        isProtocol(protocol) ? { name, protocol, port } : [],
      )
      .sort((a, b) => PROTOCOL_NUMBER[a.protocol] - PROTOCOL_NUMBER[b.protocol] || a.port - b.port),
    affinitySeconds: spec.sessionAffinity === 'ClientIP' ? seconds : undefined,
    local: spec.internalTrafficPolicy === 'Local',
    externalLocal: spec.externalTrafficPolicy === 'Local',
    sourceRanges: readSourceRanges(service),
  };
}

/** A range that can't be read admits nobody. */
function readSourceRanges({ metadata, spec }: ProxyFields): Prefix[] | undefined {
  const field = spec?.loadBalancerSourceRanges ?? [];
  const annotation = metadata.annotations?.[SOURCE_RANGES_ANNOTATION]?.trim();
  const texts = field.length > 0 ? field : annotation ? annotation.split(',') : undefined;
  return texts && parsePrefixes(texts.map((text) => text.trim()));
}

function isProtocol(text: string): text is Protocol {
  return Object.hasOwn(PROTOCOL_NUMBER, text);
}

/** Joins a Service with its slices, and chooses the backends for clients on one node. Pure. */
export function resolveService(spec: ServiceSpec, slices: Iterable<Slice>, node: NodePlace): ProxiedService {
  const used = slicesInUse(spec, [...slices]);
  return {
    namespace: spec.namespace,
    name: spec.name,
    visibility: spec.visibility,
    fronts: spec.clusterIPs.map((address) => ({
      address,
      ports: spec.ports.map((port) =>
        resolvePort(spec, port, candidatesFor(port, familyOf(address), used), node),
      ),
    })),
  };
}

export function slicesInUse(
  { hasSelector }: Pick<ServiceSpec, 'hasSelector'>,
  slices: readonly Slice[],
): Slice[] {
  const by = (wanted: Slice['author']): Slice[] => slices.filter(({ author }) => author === wanted);
  if (!hasSelector) return by('user');
  // Our controller writes at least a placeholder. Until it has, multus-service's slices keep traffic flowing.
  const ours = by('byway');
  return ours.length > 0 ? ours : by('legacy');
}

export function candidatesFor(
  { name, protocol }: ServicePort,
  family: Family,
  slices: readonly Slice[],
): Candidate[] {
  return slices.flatMap((slice) => {
    const target = slice.ports.find((port) => port.name === name && port.protocol === protocol);
    return target && slice.family === family
      ? slice.members.map((member) => ({ ...member, port: target.port }))
      : [];
  });
}

export function resolvePort(
  { local, affinitySeconds }: Pick<ServiceSpec, 'local' | 'affinitySeconds'>,
  { protocol, port }: ServicePort,
  candidates: readonly Candidate[],
  node: NodePlace,
): Port {
  const chosen = local
    ? usable(candidates.filter((candidate) => candidate.node === node.name))
    : nearest(usable(candidates), node);
  const picked = new Set(chosen);
  const draining = protocol === 'TCP' ? [] : candidates.filter((candidate) => !picked.has(candidate));
  return {
    protocol,
    port,
    backends: packEndpoints(chosen),
    draining: draining.length > 0 ? packEndpoints(draining) : undefined,
    drop: chosen.length === 0 && usable(candidates).length > 0 ? true : undefined,
    affinitySeconds,
  };
}

function usable(candidates: readonly Candidate[]): Candidate[] {
  const ready = candidates.filter(({ state }) => state === 'ready');
  return ready.length > 0 ? ready : candidates.filter(({ state }) => state === 'leaving');
}

/** A level of hints counts only if every ready endpoint has one and some name this place. */
function nearest(candidates: Candidate[], node: NodePlace): Candidate[] {
  for (const [level, place] of [
    ['forNodes', node.name],
    ['forZones', node.zone],
  ] as const) {
    if (place === undefined || !candidates.every((each) => each.state === 'ready' && each[level]?.length))
      continue;
    const near = candidates.filter((each) => each[level]?.includes(place));
    if (near.length > 0) return near;
  }
  return candidates;
}
