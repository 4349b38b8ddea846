import { type PeerPod, trimPeerPod } from '../../diagnosis/objects/peer-pod';
import { podKeyProblems, trimPod, type PodInfo, requestsOf } from '../../diagnosis/objects/pod';
import type { Pod } from '../../kube/objects';
import { type Address, parseAddresses } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { Annotation } from '../../model/api/names';
import { parseNetworkStatus, type NetworkStatusEntry } from '../../model/npwg/network-status';
import { parsePodReport, type PodReport } from '../../model/api/pod-report';
import type { Problem } from '../../model/problem';
import type { Labels } from '../../model/selector';

export interface PodFacts {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly labels: Labels;
  readonly nodeName?: string;
  readonly phase: string;
  readonly terminating: boolean;
  readonly hostNetwork: boolean;
  /** Its `status.podIPs`. */
  readonly primaryAddresses: readonly Address[];
  /** Each as `8080/TCP`. */
  readonly declaredPorts: readonly string[];
  /** Those that a readiness probe connects to, in the same form. */
  readonly probedPorts: readonly string[];
  readonly requested: readonly AttachmentName[];
  /** Why its networks annotation can't be read, if it can't. */
  readonly badRequest?: string;
  readonly keyProblems: readonly Problem[];
  /** The text of two annotations, kept only for a pod that asks for another primary network. */
  readonly defaultNetwork?: string;
  readonly networkStatus?: string;
  /** The pod as the controller sees it. Absent until it has a sandbox, and once it has finished. */
  readonly running?: PodInfo;
  /** The pod as a policy's peer. Absent while its agent has listed no address in its condition. */
  readonly peer?: PeerPod;
  /** The entries of its `network-status`, while it runs. */
  readonly interfaces: readonly NetworkStatusEntry[];
  /** Its agent's latest report, however old. */
  readonly report?: PodReport;
}

export function readPod(pod: Pod): PodFacts {
  const { metadata, spec, status } = pod;
  const phase = status?.phase ?? 'Pending';
  const running = phase === 'Succeeded' || phase === 'Failed' ? undefined : trimPod(pod);
  const primaryAddresses = parseAddresses(status?.podIPs?.map(({ ip }) => ip));
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    labels: metadata.labels ?? {},
    nodeName: spec?.nodeName,
    phase,
    terminating: metadata.deletionTimestamp !== undefined,
    hostNetwork: spec?.hostNetwork ?? false,
    primaryAddresses,
    declaredPorts: containersOf(pod)
      .flatMap(({ ports = [] }) => ports)
      .map(({ containerPort, protocol = 'TCP' }) => `${containerPort}/${protocol}`),
    probedPorts: probedPortsOf(pod),
    ...requestsOf(metadata),
    keyProblems: podKeyProblems(metadata),
    ...defaultNetworkOf(pod),
    running,
    peer: trimPeerPod(pod),
    interfaces: running && !spec?.hostNetwork ? interfacesOf(pod, primaryAddresses) : [],
    report:
      running && parsePodReport(metadata.annotations?.[Annotation.PodStatus], metadata.uid, primaryAddresses),
  };
}

function defaultNetworkOf({
  metadata: { annotations = {} },
}: Pod): Pick<PodFacts, 'defaultNetwork' | 'networkStatus'> {
  const defaultNetwork = annotations[Annotation.DefaultNetwork];
  return defaultNetwork ? { defaultNetwork, networkStatus: annotations[Annotation.NetworkStatus] } : {};
}

function interfacesOf({ metadata }: Pod, primary: readonly Address[]): readonly NetworkStatusEntry[] {
  const parsed = parseNetworkStatus(
    metadata.annotations?.[Annotation.NetworkStatus],
    metadata.namespace,
    primary,
  );
  return parsed.kind === 'current' ? parsed.entries : [];
}

function containersOf({ spec }: Pod): NonNullable<Pod['spec']>['containers'] {
  return [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
}

function probedPortsOf(pod: Pod): string[] {
  return containersOf(pod).flatMap(({ readinessProbe, ports }) => {
    const probe = readinessProbe?.tcpSocket ?? readinessProbe?.httpGet ?? readinessProbe?.grpc;
    // With a host of its own, a probe may go anywhere.
    if (!probe || ('host' in probe && probe.host)) return [];
    const number =
      typeof probe.port === 'number'
        ? probe.port
        : ports?.find(({ name }) => name === probe.port)?.containerPort;
    return number === undefined ? [] : `${number}/TCP`;
  });
}
