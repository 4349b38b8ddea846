import type { Pod } from '../../kube/objects';
import { Annotation } from '../../model/api/names';
import { type Address, parseAddresses } from '../../model/net/address';
import type { PodReference } from '../../model/sandbox-record';

/** A pod of this node that has a network namespace of its own. */
export interface LocalPod {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  /** The UID that the runtime knows it by, which for a static pod is not its mirror's. */
  readonly runtimeUid: string;
  readonly networks?: string;
  /** Multus's annotation that replaces the primary network. */
  readonly defaultNetwork?: string;
  readonly networkStatus?: string;
  /** The annotation that holds the agent's report. */
  readonly report?: string;
  readonly addresses: readonly Address[];
  /** It is being deleted, or has run to its end. */
  readonly ending: boolean;
  /** Grows when an init container ends, which is when a mesh has installed its rules. */
  readonly finishedInitContainers: number;
}

export function readPod({ metadata, spec, status = {} }: Pod): LocalPod | undefined {
  if (spec?.hostNetwork) return undefined;
  const { namespace, name, uid, annotations = {} } = metadata;
  return {
    namespace,
    name,
    uid,
    // Its owner can set this annotation too, so a match always needs the namespace and name as well.
    runtimeUid: annotations['kubernetes.io/config.mirror'] ?? uid,
    networks: annotations[Annotation.Networks],
    defaultNetwork: annotations[Annotation.DefaultNetwork],
    networkStatus: annotations[Annotation.NetworkStatus],
    report: annotations[Annotation.PodStatus],
    addresses: parseAddresses(status.podIPs?.map(({ ip }) => ip)),
    ending:
      metadata.deletionTimestamp !== undefined || status.phase === 'Succeeded' || status.phase === 'Failed',
    finishedInitContainers:
      status.initContainerStatuses?.filter(({ state }) => state?.terminated).length ?? 0,
  };
}

/** Whether the runtime meant this pod, and not an earlier one of its name. */
export function isSamePod(reference: PodReference | undefined, pod: LocalPod): boolean {
  return (
    reference?.namespace === pod.namespace &&
    reference.name === pod.name &&
    (reference.uid === undefined || reference.uid === pod.runtimeUid)
  );
}
