import { type Address, familyOf, parseAddresses, type Prefix } from '../../model/net/address';
import { isProtocol, type NamedPort } from '../../model/net/protocol';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { ServiceFields } from '../../model/service/fields';
import { readServiceIntent } from '../../model/service/intent';
import type { ServiceSize } from '../../model/service/limits';
import { slicesInUse } from '../../model/service/slices-in-use';
import { sourceRangesOf } from '../../model/service/source-ranges';
import { type NodeLocation, resolvePorts } from './choose-backends';
import type { Slice } from './endpoint-slices';
import { byProtocolAndPort, type ProxiedService } from './service';

const DEFAULT_AFFINITY_SECONDS = 10_800;

export type ProxyFields = ServiceFields & {
  readonly metadata: { readonly name: string; readonly uid?: string; readonly creationTimestamp?: string };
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

/** What a Service object asks of the data plane. */
export interface ServiceSpec {
  readonly namespace: string;
  readonly name: string;
  readonly uid?: string;
  readonly createdAt: string;
  readonly attachment: AttachmentName;
  readonly visibility?: 'namespace' | 'dmz';
  readonly hasSelector: boolean;
  readonly clusterIPs: readonly Address[];
  /** Sorted by protocol, then port. */
  readonly ports: readonly NamedPort[];
  readonly affinitySeconds?: number;
  /** `internalTrafficPolicy: Local`. */
  readonly local: boolean;
  /** `externalTrafficPolicy: Local`. */
  readonly externalLocal: boolean;
  /** Who may connect through a gateway. Absent: everyone. */
  readonly sourceRanges?: readonly Prefix[];
}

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
    createdAt: metadata.creationTimestamp ?? '',
    attachment: intent.attachment,
    visibility: intent.visibility,
    hasSelector: intent.backends.from !== 'slices',
    clusterIPs,
    ports: (spec.ports ?? [])
      .flatMap(({ name = '', protocol = 'TCP', port }) =>
        isProtocol(protocol) ? { name, protocol, port } : [],
      )
      .sort(byProtocolAndPort),
    affinitySeconds: spec.sessionAffinity === 'ClientIP' ? seconds : undefined,
    local: spec.internalTrafficPolicy === 'Local',
    externalLocal: spec.externalTrafficPolicy === 'Local',
    sourceRanges: sourceRangesOf(service),
  };
}

/**
 * Joins a Service with its slices, and chooses the backends for clients on one node. Pure. Backends keep the
 * positions that they had in `previous`.
 */
export function resolveService(
  spec: ServiceSpec,
  slices: Iterable<Slice>,
  node: NodeLocation,
  previous?: ProxiedService,
): ProxiedService {
  const used = slicesInUse(spec, [...slices]);
  return {
    namespace: spec.namespace,
    name: spec.name,
    visibility: spec.visibility,
    vips: spec.clusterIPs.map((address) => ({
      address,
      ports: resolvePorts(spec, spec.ports, {
        family: familyOf(address),
        slices: used,
        node,
        previous: previous?.vips.find((vip) => vip.address === address),
      }),
    })),
  };
}

export function sizeOf(spec: ServiceSpec, slices: Iterable<Slice>): ServiceSize {
  return {
    ports: spec.ports.length,
    backends: slicesInUse(spec, [...slices]).reduce(
      (sum, { ports, backends }) => sum + ports.length * backends.length,
      0,
    ),
    sourceRanges: spec.sourceRanges?.length ?? 0,
  };
}
