/** Guests, and pods with late addresses, as backends: by the controller's own judgement. */
import { type InstanceInfo, trimInstance } from '../../diagnosis/objects/instance';
import { nodeAddressesOf } from '../../diagnosis/objects/node';
import type { PodInfo } from '../../diagnosis/objects/pod';
import { trimPodAddress } from '../../diagnosis/objects/pod-address';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { AddressIndex } from '../../diagnosis/reported/address-index';
import { type AddressOwners, ReportJudge } from '../../diagnosis/reported/judge';
import { isApiError, NO_SUCH_RESOURCE } from '../../kube/api-error';
import type { KubeClient, ListOptions } from '../../kube/client';
import { keyOf, type KubeObject } from '../../kube/objects';
import { type Resource, Resources } from '../../kube/resources';
import { holdsRecords, type RecordedAddress, recordsIn } from '../../model/api/reporter-records';
import { Label, MANAGER, SYSTEM_NAMESPACE } from '../../model/api/names';
import { append } from '../../model/groups';
import { parseAddresses, parsePrefixes } from '../../model/net/address';
import { attachmentLookupOf, type ClusterFacts } from './facts';

type ListClient = Pick<KubeClient, 'list' | 'serverTimeMs'>;

/** By the UID of each pod that is judged. Reads nothing in a cluster that has no such pod. */
export async function gatherBackends(
  client: ListClient,
  facts: ClusterFacts,
  namespace: string | undefined,
  services: readonly ServiceInfo[],
): Promise<Map<string, PodInfo>> {
  const pods = [...facts.pods.values()].flat().flatMap(({ running }) => running ?? []);
  const mayReport = ({ launcher, links }: PodInfo): boolean =>
    launcher !== undefined || links.some(({ late, dead }) => late ?? dead);
  if (!pods.some(mayReport)) return new Map();

  const [all, stored, owners] = await Promise.all([
    listIfAllowed(client, Resources.instances),
    listIfAllowed(client, Resources.configMaps, {
      namespace: SYSTEM_NAMESPACE,
      labelSelector: Label.AddressRecords,
    }),
    gatherOwners(client, facts, services),
  ]);
  const instances = all ?? (await listIfAllowed(client, Resources.instances, { namespace }));
  const isPartial = owners.isPartial === true || !all || !stored;

  const index = new AddressIndex();
  for (const pod of pods) index.updatePod(undefined, pod);
  const published = publishedAddresses(facts, services, pods);
  for (const instance of instances?.map(trimInstance) ?? presumedInstances(pods, published))
    index.updateInstance(undefined, instance);
  if (isPartial) {
    for (const [pod, addresses] of published)
      if (mayReport(pod)) index.setRecord(index.reporterOf(pod), { addresses });
  } else {
    for (const [uid, record] of stored.flatMap(({ metadata, data }) =>
      holdsRecords(metadata.name) ? recordsIn(data) : [],
    ))
      index.setRecord(uid, record);
  }

  const judge = new ReportJudge(index, { ...owners, isPartial });
  const nowMs = client.serverTimeMs();
  const verdicts = new Map([...index.reporters()].map((uid) => [uid, judge.verdictOn(uid, nowMs)]));
  return new Map(
    pods.flatMap((pod) => {
      const backend = verdicts.get(index.reporterOf(pod))?.backend;
      return backend ? [[pod.uid, backend] as const] : [];
    }),
  );
}

async function gatherOwners(
  client: ListClient,
  facts: ClusterFacts,
  services: readonly ServiceInfo[],
): Promise<AddressOwners> {
  const [podAddresses, classes, cidrs, nodes] = await Promise.all([
    listIfAllowed(client, Resources.podAddresses),
    listIfAllowed(client, Resources.classes),
    listIfAllowed(client, Resources.serviceCIDRs),
    listIfAllowed(client, Resources.nodes),
  ]);
  const byName = new Map(podAddresses?.map((each) => [each.metadata.name, each]));
  const nodeAddresses = new Set(nodes?.flatMap(nodeAddressesOf));
  const clusterIPs = new Set(services.flatMap((service) => parseAddresses(service.clusterIPs)));
  const needed = [podAddresses, classes, cidrs, nodes, facts.pools, facts.podNetworks, facts.daemons];
  return {
    ...attachmentLookupOf(facts),
    attachments: () => facts.attachmentFacts ?? [],
    pools: () => facts.pools ?? [],
    classes: () => classes ?? [],
    serviceCIDRs: () => cidrs?.flatMap(({ spec }) => parsePrefixes(spec?.cidrs)) ?? [],
    podAddress: (name) => {
      const object = byName.get(name);
      return object && trimPodAddress(object);
    },
    isNodeAddress: (address) => nodeAddresses.has(address),
    isClusterIP: (address) => clusterIPs.has(address),
    isPartial:
      needed.includes(undefined) || facts.podsOnlyFrom !== undefined || facts.attachmentsFrom !== 'all',
  };
}

/** One who may not read the controller's records can take its word from the slices. */
function publishedAddresses(
  { slices }: ClusterFacts,
  services: readonly ServiceInfo[],
  pods: readonly PodInfo[],
): Map<PodInfo, RecordedAddress[]> {
  const byUid = new Map(pods.map((pod) => [pod.uid, pod]));
  const found = new Map<PodInfo, RecordedAddress[]>();
  for (const { intent, ...service } of services) {
    const endpoints = (slices.get(keyOf(service)) ?? [])
      .filter(({ metadata }) => metadata.labels?.[Label.SliceManagedBy] === MANAGER)
      // The server writes an empty list as null.
      .flatMap((slice) => (Array.isArray(slice.endpoints) ? slice.endpoints : []));
    for (const { targetRef, addresses } of endpoints) {
      const pod = byUid.get(targetRef?.uid ?? '');
      if (!pod || !intent.served) continue;
      // A PodNetwork may join the Service's attachment and the pod's.
      const { attachment } = (pod.links.length === 1 ? pod.links[0] : undefined) ?? intent;
      for (const address of parseAddresses(addresses))
        append(found, pod, { attachment, address, givenTo: '' });
    }
  }
  return found;
}

/** For one who may not read instances: what their launchers show of them. */
function presumedInstances(
  pods: readonly PodInfo[],
  published: ReadonlyMap<PodInfo, unknown>,
): InstanceInfo[] {
  const instances = new Map<string, InstanceInfo>();
  for (const pod of pods) {
    const { namespace, name, nodeName, launcher, links } = pod;
    if (!launcher || (instances.has(launcher.instance) && !published.has(pod))) continue;
    instances.set(launcher.instance, {
      ...{ namespace, name: `of pod ${name}`, uid: launcher.instance, nodeName, activePods: [] },
      ...{ state: 'running', unready: false, migrating: false, deleting: false },
      interfaces: links.map(({ attachment }, position) => ({
        name: String(position),
        attachment,
        addresses: [],
        fromGuestAgent: false,
      })),
    });
  }
  return [...instances.values()];
}

/** Empty for a resource that the cluster lacks, and `undefined` if the user may not. */
async function listIfAllowed<T extends KubeObject>(
  client: ListClient,
  resource: Resource<T>,
  options?: ListOptions,
): Promise<T[] | undefined> {
  try {
    return await client.list(resource, options);
  } catch (error) {
    if (isApiError(error, NO_SUCH_RESOURCE)) return [];
    if (isApiError(error, 403)) return undefined;
    throw error;
  }
}
