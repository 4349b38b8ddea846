import { createHash } from 'node:crypto';
import type { EndpointSlice, ObjectMeta, SliceEndpoint, SlicePort } from '../../kube/objects';
import { KUBERNETES_SLICE_MANAGER, Label, MANAGER } from '../../model/api/names';
import { parseAddresses } from '../../model/net/address';
import type { TargetSlice } from '../../model/policy/target-ports';
import { authorOf, type SliceAuthor } from '../../model/service/slices-in-use';

const MAX_PLAIN_KEY_LENGTH = 256;

/** What tells whether one of our slices is as it should be. */
export interface SliceContent {
  readonly addressType: string;
  readonly portsKey: string;
  /** Each endpoint's pod UID, fingerprint and address. */
  readonly endpoints: readonly (readonly [string, string, string?])[];
  readonly metadata: Pick<ObjectMeta, 'labels' | 'annotations' | 'ownerReferences' | 'finalizers'>;
}

export interface SliceInfo {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly serviceName?: string;
  readonly manager?: string;
  /** On all but Kubernetes' own, whose addresses are the primary network's. */
  readonly author?: SliceAuthor;
  /** Whether any endpoint is ready or serving. */
  readonly isLive?: boolean;
  /** On those that agents may use: its ports times its endpoints that are ready or serving. */
  readonly backends?: number;
  /** On those of them that a user wrote: where they lead. */
  readonly written?: TargetSlice;
  /** Only on ours, so that changes to the rest of the cluster's slices wake nothing. */
  readonly ours?: SliceContent & { readonly resourceVersion: string };
}

export function trimSlice({ metadata, addressType, ports, endpoints }: EndpointSlice): SliceInfo {
  const { namespace, name, uid, resourceVersion, labels, annotations, ownerReferences, finalizers } =
    metadata;
  // One that is being deleted is past mending, but still takes up its name.
  if (metadata.deletionTimestamp) return { namespace, name, uid };
  // The server writes an empty list as null.
  const listed = (endpoints as SliceEndpoint[] | null) ?? [];
  const live = listed.filter(({ conditions }) => conditions?.ready !== false || conditions.serving !== false);
  const manager = labels?.[Label.SliceManagedBy];
  const isUsable = manager !== KUBERNETES_SLICE_MANAGER && addressType !== 'FQDN';
  const slice = {
    namespace,
    name,
    uid,
    serviceName: labels?.[Label.ServiceName],
    manager,
    author: manager === KUBERNETES_SLICE_MANAGER ? undefined : authorOf(manager),
    isLive: live.length > 0,
    backends: isUsable ? (ports ?? []).filter(({ port }) => port).length * live.length : undefined,
  };
  if (isUsable && slice.author === 'user') return { ...slice, written: writtenIn(ports, live) };
  if (manager !== MANAGER) return slice;
  return {
    ...slice,
    serviceName: ownerReferences?.find((owner) => owner.kind === 'Service')?.name ?? slice.serviceName,
    ours: {
      resourceVersion,
      addressType,
      portsKey: portsKeyOf(ports ?? []),
      endpoints: listed.map((each) => [each.targetRef?.uid ?? '', fingerprintOf(each), each.addresses[0]]),
      metadata: { labels, annotations, ownerReferences, finalizers },
    },
  };
}

function writtenIn(ports: EndpointSlice['ports'], endpoints: readonly SliceEndpoint[]): TargetSlice {
  const addresses = parseAddresses(endpoints.flatMap((each) => each.addresses.slice(0, 1)));
  return {
    author: 'user',
    backends: addresses.map((address) => ({ address })),
    ports: (ports ?? []).flatMap(({ protocol = 'TCP', port }) => (port ? { protocol, port } : [])),
  };
}

/** Equal for equal ports, and short, since it is compared once for each endpoint. */
export function portsKeyOf(ports: readonly SlicePort[]): string {
  const text = ports
    .map(({ name, protocol, port, appProtocol }) => [name, protocol, port, appProtocol].join(' '))
    .sort()
    .join();
  return text.length > MAX_PLAIN_KEY_LENGTH ? createHash('sha256').update(text).digest('hex') : text;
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
