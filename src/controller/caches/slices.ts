import type { EndpointSlice, Metadata, SliceEndpoint, SlicePort } from '../../kube/objects';
import { Label, MANAGER } from '../../model/names';

/** What tells whether one of our slices is as it should be. */
export interface SliceContent {
  readonly addressType: string;
  readonly portsKey: string;
  /** Each endpoint's pod UID and fingerprint. */
  readonly endpoints: readonly (readonly [string, string])[];
  readonly metadata: Pick<Metadata, 'labels' | 'annotations' | 'ownerReferences' | 'finalizers'>;
}

export interface CachedSlice {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly serviceName?: string;
  readonly manager?: string;
  /** Only on ours, so that changes to the rest of the cluster's slices wake nothing. */
  readonly ours?: SliceContent & { readonly resourceVersion: string };
}

export function trimSlice({ metadata, addressType, ports, endpoints }: EndpointSlice): CachedSlice {
  const { namespace, name, uid, resourceVersion, labels, annotations, ownerReferences, finalizers } =
    metadata;
  // One that is being deleted is past mending, but still takes up its name.
  if (metadata.deletionTimestamp) return { namespace, name, uid };
  const slice = {
    namespace,
    name,
    uid,
    serviceName: labels?.[Label.ServiceName],
    manager: labels?.[Label.SliceManagedBy],
  };
  if (slice.manager !== MANAGER) return slice;
  return {
    ...slice,
    serviceName: ownerReferences?.find((owner) => owner.kind === 'Service')?.name ?? slice.serviceName,
    ours: {
      resourceVersion,
      addressType,
      portsKey: portsKeyOf(ports ?? []),
      // The server writes an empty list as null.
      endpoints: ((endpoints as SliceEndpoint[] | null) ?? []).map((each) => [
        each.targetRef?.uid ?? '',
        fingerprintOf(each),
      ]),
      metadata: { labels, annotations, ownerReferences, finalizers },
    },
  };
}

export function portsKeyOf(ports: readonly SlicePort[]): string {
  return ports
    .map(({ name, protocol, port, appProtocol }) => [name, protocol, port, appProtocol].join(' '))
    .sort()
    .join();
}

/** Equal for equal endpoints, and far quicker to compare a thousand times than they are. */
export function fingerprintOf({
  addresses,
  conditions = {},
  targetRef = {},
  hints = {},
  hostname,
  nodeName,
  zone,
}: SliceEndpoint): string {
  const { ready, serving, terminating } = conditions;
  const hinted = [hints.forZones, hints.forNodes].map((list) => list?.map((hint) => hint.name));
  return [
    addresses,
    ready,
    serving,
    terminating,
    targetRef.kind,
    targetRef.namespace,
    targetRef.name,
    hostname,
    nodeName,
    zone,
    ...hinted,
  ].join(' ');
}
