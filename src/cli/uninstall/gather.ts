/** Reads what an uninstall must know of the cluster. Nothing here writes. */
import { callsByway } from '../../install/cni-file';
import { isApiError, NO_SUCH_RESOURCE } from '../../kube/api-error';
import type { KubeClient, ListOptions } from '../../kube/client';
import { type DaemonSet, keyOf, type KubeObject, type Pod, type Service } from '../../kube/objects';
import { type Resource, Resources } from '../../kube/resources';
import { AGENT_LEASE_PREFIX } from '../../model/api/agent-lease';
import { GATEWAY_NAMESPACE, Label, PROXY_NAME, SYSTEM_NAMESPACE } from '../../model/api/names';
import { podKeyOf } from '../../model/api/pod-address';
import { Networks, readPodNetwork } from '../../model/api/pod-network';
import { runtimeUidOf } from '../../model/api/runtime-uid';
import { usesBywayIpam } from '../../model/npwg/ipam';
import { ifAllowed } from '../cluster/gather';
import { type PodFacts, readPod } from '../cluster/pods';
import { type PolicyFacts, readPolicies } from '../cluster/policies';

export const AGENTS = { namespace: SYSTEM_NAMESPACE, name: 'byway-agent' };
export const OWN_NAMESPACES = [GATEWAY_NAMESPACE, SYSTEM_NAMESPACE];

export interface UserPod extends Pick<
  PodFacts,
  'namespace' | 'labels' | 'nodeName' | 'requested' | 'interfaces' | 'report'
> {
  /** `namespace/name`. */
  readonly key: string;
  /** Such as `ReplicaSet web-6c9f7`. */
  readonly owner?: string;
  /** When its sandbox was made. Absent while it has no address. */
  readonly startedAtMs?: number;
  readonly terminating: boolean;
  readonly isIngressProxy?: boolean;
  /** Byway's IPAM gave it an address. One that was adopted is another plugin's to release. */
  readonly hasAddress: boolean;
}

export interface UninstallNode {
  readonly runtime: string;
  readonly reachable: boolean;
  /** Absent where no agent has ever run. */
  readonly agent?: { readonly sinceMs: number; readonly reports: Readonly<Record<string, string>> };
  /** The DaemonSet's pod. */
  readonly pod?: Pod;
}

export interface UninstallFacts {
  readonly daemonSet?: DaemonSet;
  readonly nodes: ReadonlyMap<string, UninstallNode>;
  /** Without those that have finished or are on the host's network, and without the gateways and the controller. */
  readonly pods: readonly UserPod[];
  /** Those with Byway's label. */
  readonly services: readonly Service[];
  readonly servicesInOwnNamespaces: readonly Service[];
  /** `namespace/name`. */
  readonly attachmentsInOwnNamespaces: readonly string[];
  readonly networks: Networks;
  readonly attachmentsNamingByway: readonly string[];
  readonly attachmentsUsingIpam: readonly string[];
  /** By namespace. Absent if the user may not list them. */
  readonly policies?: PolicyFacts['policies'];
}

export async function gatherUninstall(client: KubeClient): Promise<UninstallFacts> {
  const daemonSet = await client.get(Resources.daemonSets, AGENTS);
  const [nodes, pods, services, networks, attachments, policies, ...inOwnNamespaces] = await Promise.all([
    gatherNodes(client),
    gatherPods(client),
    client.list(Resources.services, { labelSelector: `${Label.ProxyName}=${PROXY_NAME}` }),
    gatherNetworks(client),
    listIfServed(client, Resources.attachments),
    ifAllowed(listIfServed(client, Resources.policies)),
    ...OWN_NAMESPACES.map((namespace) => client.list(Resources.services, { namespace })),
  ]);
  return {
    daemonSet,
    nodes,
    pods,
    services,
    servicesInOwnNamespaces: inOwnNamespaces.flat(),
    attachmentsInOwnNamespaces: attachments
      .filter(({ metadata }) => OWN_NAMESPACES.includes(metadata.namespace))
      .map(({ metadata }) => keyOf(metadata)),
    networks,
    policies: policies && readPolicies(policies),
    attachmentsNamingByway: attachments
      .filter(({ spec }) => callsByway(spec?.config))
      .map(({ metadata }) => keyOf(metadata)),
    attachmentsUsingIpam: attachments
      .filter(({ spec }) => usesBywayIpam(spec?.config))
      .map(({ metadata }) => keyOf(metadata)),
  };
}

export async function listIfServed<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  options?: ListOptions,
): Promise<T[]> {
  return (await ifServed(client.list(resource, options))) ?? [];
}

/** A cluster may be too old for a resource, or its CRD may already be gone. */
export async function ifServed<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (isApiError(error, NO_SUCH_RESOURCE)) return undefined;
    throw error;
  }
}

export function listOwnPods(client: KubeClient, component: 'agent' | 'controller'): Promise<Pod[]> {
  const labelSelector = `app.kubernetes.io/name=byway,app.kubernetes.io/component=${component}`;
  return client.list(Resources.pods, { namespace: SYSTEM_NAMESPACE, labelSelector });
}

export async function gatherNodes(client: KubeClient): Promise<Map<string, UninstallNode>> {
  const [leases, pods] = await Promise.all([
    client.list(Resources.leases, { namespace: SYSTEM_NAMESPACE }),
    listOwnPods(client, 'agent'),
  ]);
  const leaseOf = new Map(leases.map(({ metadata }) => [metadata.name, metadata]));
  const podOn = new Map(pods.map((pod) => [pod.spec?.nodeName, pod]));
  const nodes = new Map<string, UninstallNode>();
  await client.listEach(Resources.nodes, {}, ({ metadata: { name }, status }) => {
    const lease = leaseOf.get(AGENT_LEASE_PREFIX + name);
    nodes.set(name, {
      runtime: status?.nodeInfo?.containerRuntimeVersion ?? '',
      reachable: status?.conditions?.find(({ type }) => type === 'Ready')?.status !== 'Unknown',
      agent: lease && {
        sinceMs: Date.parse(lease.creationTimestamp ?? ''),
        reports: lease.annotations ?? {},
      },
      pod: podOn.get(name),
    });
  });
  return nodes;
}

async function gatherPods(client: KubeClient): Promise<UserPod[]> {
  const pods: UserPod[] = [];
  const holders = new Set(
    (await listIfServed(client, Resources.podAddresses))
      .flatMap(({ spec }) => spec.holders ?? [])
      .flatMap((holder) => (holder.adopted ? [] : `${podKeyOf(holder)} ${holder.uid}`)),
  );
  const fieldSelector = 'status.phase!=Succeeded,status.phase!=Failed';
  await client.listEach(Resources.pods, { fieldSelector }, (pod) => {
    if (!pod.spec?.hostNetwork && !isRemovedWithByway(pod)) pods.push(readUserPod(pod, holders));
  });
  return pods;
}

function isRemovedWithByway({ metadata: { namespace, labels } }: Pod): boolean {
  return (
    namespace === GATEWAY_NAMESPACE ||
    (namespace === SYSTEM_NAMESPACE && labels?.['app.kubernetes.io/name'] === 'byway')
  );
}

function readUserPod(pod: Pod, holders: ReadonlySet<string>): UserPod {
  const { metadata, status = {} } = pod;
  const { namespace, labels, nodeName, requested, interfaces, report } = readPod(pod);
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  // After a reboot this is later than the pod's start.
  const sandbox = status.conditions?.find(({ type }) => type === 'PodReadyToStartContainers');
  const startedAt = sandbox?.lastTransitionTime ?? status.startTime ?? metadata.creationTimestamp ?? '';
  return {
    key: keyOf(metadata),
    namespace,
    labels,
    nodeName,
    requested,
    interfaces,
    report,
    owner: owner && `${owner.kind} ${owner.name}`,
    startedAtMs: status.podIP ? Date.parse(startedAt) : undefined,
    terminating: metadata.deletionTimestamp !== undefined,
    isIngressProxy: metadata.labels?.[Label.IngressProxy] !== undefined,
    hasAddress: holders.has(`${keyOf(metadata)} ${runtimeUidOf(metadata)}`),
  };
}

async function gatherNetworks(client: KubeClient): Promise<Networks> {
  const [podNetworks, namespaces] = await Promise.all([
    listIfServed(client, Resources.podNetworks),
    client.list(Resources.namespaces, { metadataOnly: true }),
  ]);
  const labels = new Map(namespaces.map(({ metadata }) => [metadata.name, metadata.labels ?? {}]));
  return new Networks(podNetworks.map(readPodNetwork), (namespace) => labels.get(namespace));
}
