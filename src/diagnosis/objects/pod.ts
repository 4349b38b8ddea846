import type { Pod } from '../../kube/objects';
import { type Address, parseAddresses } from '../../model/net/address';
import { isProtocol, type NamedPort } from '../../model/net/protocol';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { describeError } from '../../model/errors';
import { keyProblems } from '../../model/api/metadata-keys';
import type { Problem } from '../../model/problem';
import { balancerOfGateway } from '../../model/npwg/attachment-access';
import { Annotation, INSTANCE_LABEL } from '../../model/api/names';
import { parseNetworkStatus } from '../../model/npwg/network-status';
import { MAX_NETWORKS, parseNetworksAnnotation } from '../../model/npwg/networks-annotation';
import { unknownNetworkKeys } from '../../model/npwg/unknown-network-keys';
import { parsePodReport } from '../../model/api/pod-report';
import type { Labels } from '../../model/selector';
import { linksOf, type PodLink } from './pod-links';

export interface PodInfo {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly createdAt: string;
  readonly labels: Labels;
  readonly nodeName?: string;
  readonly hostname?: string;
  readonly subdomain?: string;
  readonly ready: boolean;
  readonly terminating: boolean;
  readonly namedPorts: readonly NamedPort[];
  /** Its addresses on the primary network. */
  readonly primary: readonly Address[];
  readonly links: readonly PodLink[];
  /** What it says of itself, if it has the label of KubeVirt's launchers. `instance` and `owner` are UIDs. */
  readonly launcher?: { readonly instance: string; readonly owner?: string; readonly probeDelayMs: number };
  /** The name of the virtual machine that it stands for as a backend. */
  readonly guest?: string;
  /** Why `network-status` can't be read, if it can't. */
  readonly garbled?: string;
  /** What its networks annotation asks for. */
  readonly requested: readonly AttachmentName[];
  /** Why that annotation can't be read, if it can't. */
  readonly badRequest?: string;
  readonly hostNetwork: boolean;
}

const MAX_PROBE_DELAY_MS = 600_000;

export const UNFINISHED_PODS = 'status.phase!=Succeeded,status.phase!=Failed';

/** Keeps nothing of a pod without a sandbox, whose `network-status` can only be a copy of another's. */
export function trimPod({ metadata, spec, status }: Pod): PodInfo | undefined {
  const primary = parseAddresses(status?.podIPs?.map(({ ip }) => ip));
  if (!spec || primary.length === 0) return undefined;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    createdAt: metadata.creationTimestamp ?? '',
    labels: metadata.labels ?? {},
    nodeName: spec.nodeName,
    hostname: spec.hostname,
    subdomain: spec.subdomain,
    ready: status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false,
    terminating: metadata.deletionTimestamp !== undefined,
    namedPorts: namedPortsOf(spec),
    primary,
    launcher: launcherOf(metadata, spec),
    ...(spec.hostNetwork ? { links: [] } : networksOf(metadata, primary)),
    ...requestsOf(metadata),
    hostNetwork: spec.hostNetwork ?? false,
  };
}

function networksOf(
  { namespace, name, uid, annotations = {} }: Pod['metadata'],
  primary: readonly Address[],
): Pick<PodInfo, 'links' | 'garbled'> {
  const networks = parseNetworkStatus(annotations[Annotation.NetworkStatus], namespace, primary);
  if (networks.kind === 'garbled') return { links: [], garbled: networks.problem };
  if (networks.kind !== 'current') return { links: [] };
  const report = parsePodReport(annotations[Annotation.PodStatus], uid, primary);
  const entries = networks.entries.filter(({ attachment }) => attachment).slice(0, MAX_NETWORKS);
  const links = entries.flatMap((entry) => linksOf(entry, report));
  // Gateways pass their shared addresses between them.
  const isGateway = balancerOfGateway({ namespace, name }) !== undefined;
  return { links: isGateway ? links.map((link) => ({ ...link, late: undefined })) : links };
}

function launcherOf(
  { labels, ownerReferences }: Pod['metadata'],
  { containers }: NonNullable<Pod['spec']>,
): PodInfo['launcher'] {
  const instance = labels?.[INSTANCE_LABEL];
  if (!instance) return undefined;
  const delays = containers.map(({ readinessProbe }) => readinessProbe?.initialDelaySeconds ?? 0);
  return {
    instance,
    owner: ownerReferences?.find(({ controller }) => controller)?.uid,
    probeDelayMs: Math.min(Math.max(0, ...delays) * 1000, MAX_PROBE_DELAY_MS),
  };
}

/** It can follow "the". */
export function describeBackend({ name, guest }: PodInfo): string {
  return guest === undefined ? `pod ${name}` : `virtual machine ${guest}`;
}

export function isOlder<Each extends Pick<PodInfo, 'createdAt' | 'name'>>(a: Each, b: Each): boolean {
  return a.createdAt + a.name < b.createdAt + b.name;
}

export function namedPortsOf(
  { containers, initContainers = [] }: Pod['spec'] = { containers: [] },
): NamedPort[] {
  return [...containers, ...initContainers.filter((container) => container.restartPolicy === 'Always')]
    .flatMap((container) => container.ports ?? [])
    .flatMap(({ name, protocol = 'TCP', containerPort: port }) =>
      name && isProtocol(protocol) ? [{ name, protocol, port }] : [],
    );
}

export function requestsOf({
  namespace,
  annotations,
}: Pod['metadata']): Pick<PodInfo, 'requested' | 'badRequest'> {
  try {
    const requests = parseNetworksAnnotation(annotations?.[Annotation.Networks], namespace);
    return { requested: requests.map(({ attachment }) => attachment) };
  } catch (error) {
    return { requested: [], badRequest: describeError(error) };
  }
}

/** Also for a pod without a sandbox, as such a key may be why it has none. */
export function podKeyProblems(metadata: Pod['metadata']): Problem[] {
  return [
    ...keyProblems('Pod', metadata),
    ...unknownNetworkKeys(metadata.annotations?.[Annotation.Networks]),
  ];
}
