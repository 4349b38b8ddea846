import { linksOf } from '../../diagnosis/objects/pod-links';
import { requestsOf } from '../../diagnosis/objects/pod';
import type { Pod } from '../../kube/objects';
import { Annotation, INSTANCE_LABEL } from '../../model/api/names';
import { parsePodReport } from '../../model/api/pod-report';
import { ordinalOf, type ReservingPod } from '../../model/api/reservation';
import { runtimeUidOf } from '../../model/api/runtime-uid';
import { type Address, parseAddresses } from '../../model/net/address';
import { isInterfaceName } from '../../model/net/interface-name';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { parseNetworkStatus } from '../../model/npwg/network-status';

/** A pod's owner writes its `network-status`, and could list addresses by the ten thousand. */
const MAX_ADDRESSES = 512;

export interface ListedAddress {
  readonly attachment: AttachmentName;
  readonly interface: string;
  readonly address: Address;
  /** Whether the pod's agent confirms the link. Absent if it can't tell. */
  readonly confirmed?: boolean;
}

/** A pod that may have a sandbox. The kubelet may take minutes to report one, as it pulls the images first. */
export interface ScheduledPod extends ReservingPod {
  readonly name: string;
  readonly runtimeUid: string;
  readonly nodeName: string;
  readonly createdAt: string;
  readonly terminating: boolean;
  /** The kubelet has reported its sandbox, so its ADD is over. */
  readonly started: boolean;
  readonly instance?: string;
  readonly requested: readonly AttachmentName[];
  /** What its `network-status` lists. */
  readonly addresses: readonly ListedAddress[];
}

export function trimScheduledPod({ metadata, spec, status }: Pod): ScheduledPod | undefined {
  if (!spec?.nodeName || spec.hostNetwork || ['Succeeded', 'Failed'].includes(status?.phase ?? ''))
    return undefined;
  const primary = parseAddresses(status?.podIPs?.map(({ ip }) => ip));
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    runtimeUid: runtimeUidOf(metadata),
    nodeName: spec.nodeName,
    createdAt: metadata.creationTimestamp ?? '',
    terminating: metadata.deletionTimestamp !== undefined,
    started: primary.length > 0,
    networks: metadata.annotations?.[Annotation.Networks],
    ordinal: ordinalOf(metadata),
    instance: metadata.labels?.[INSTANCE_LABEL],
    requested: requestsOf(metadata).requested,
    addresses: addressesOf(metadata, primary).slice(0, MAX_ADDRESSES),
  };
}

function addressesOf(
  { namespace, uid, annotations = {} }: Pod['metadata'],
  primary: readonly Address[],
): ListedAddress[] {
  // While a sandbox is made again, the annotation is ahead of `status.podIPs`, and its addresses are in use.
  const status = parseNetworkStatus(annotations[Annotation.NetworkStatus], namespace, []);
  if (status.kind !== 'current') return [];
  const report = parsePodReport(annotations[Annotation.PodStatus], uid, primary);
  return status.entries.flatMap((entry) => {
    const { interface: name = '' } = entry;
    return linksOf(entry, report).flatMap(({ attachment, confirmed }) =>
      entry.addresses.map((address) => ({
        attachment,
        interface: isInterfaceName(name) ? name : 'unknown',
        address,
        confirmed,
      })),
    );
  });
}
