import { namedPortsOf } from '../../diagnosis/objects/pod';
import type { Pod } from '../../kube/objects';
import { addressConditionIn } from '../../model/api/address-condition';
import { Annotation, INSTANCE_LABEL } from '../../model/api/names';
import { type Ordinal, ordinalOf } from '../../model/api/reservation';
import { runtimeUidOf } from '../../model/api/runtime-uid';
import { type Address, parseAddresses } from '../../model/net/address';
import type { NamedPort } from '../../model/net/protocol';
import { parseNetworkStatus } from '../../model/npwg/network-status';
import type { PodReference } from '../../model/sandbox-record';
import type { Labels } from '../../model/selector';

/** A pod of this node that has a network namespace of its own. */
export interface LocalPod {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly runtimeUid: string;
  readonly labels: Labels;
  readonly namedPorts: readonly NamedPort[];
  readonly networks?: string;
  /** Multus's annotation that replaces the primary network. */
  readonly defaultNetwork?: string;
  readonly networkStatus?: string;
  /** The annotation that holds the agent's report. */
  readonly report?: string;
  /** The message of the condition that lists its secondary addresses. */
  readonly addressCondition?: string;
  readonly addresses: readonly Address[];
  /** It is being deleted, or has run to its end. */
  readonly ending: boolean;
  /** It has run to its end. */
  readonly finished: boolean;
  readonly ordinal?: Ordinal;
  /** The UID of the VirtualMachineInstance that it runs. */
  readonly instance?: string;
  /** Grows when an init container ends, which is when a mesh has installed its rules. */
  readonly finishedInitContainers: number;
}

export function readPod({ metadata, spec, status = {} }: Pod): LocalPod | undefined {
  if (spec?.hostNetwork) return undefined;
  const { namespace, name, uid, annotations = {} } = metadata;
  const finished = status.phase === 'Succeeded' || status.phase === 'Failed';
  return {
    namespace,
    name,
    uid,
    runtimeUid: runtimeUidOf(metadata),
    labels: metadata.labels ?? {},
    namedPorts: namedPortsOf(spec),
    networks: annotations[Annotation.Networks],
    defaultNetwork: annotations[Annotation.DefaultNetwork],
    networkStatus: annotations[Annotation.NetworkStatus],
    report: annotations[Annotation.PodStatus],
    addressCondition: addressConditionIn(status),
    addresses: parseAddresses(status.podIPs?.map(({ ip }) => ip)),
    ending: finished || metadata.deletionTimestamp !== undefined,
    finished,
    ordinal: ordinalOf(metadata),
    instance: metadata.labels?.[INSTANCE_LABEL],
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

/** It has a sandbox and asks for networks, but has no `network-status`. */
export function isUnattached({
  ending,
  addresses,
  networks = '',
  networkStatus,
  namespace,
}: LocalPod): boolean {
  const asks = !/^\s*(\[\s*\])?\s*$/.test(networks);
  return (
    asks &&
    !ending &&
    addresses.length > 0 &&
    parseNetworkStatus(networkStatus, namespace, addresses).kind === 'absent'
  );
}
