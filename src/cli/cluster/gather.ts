import { trimAttachment } from '../../diagnosis/objects/attachment';
import { UNFINISHED_PODS } from '../../diagnosis/objects/pod';
import { trimService } from '../../diagnosis/objects/service';
import { isApiError, NO_SUCH_RESOURCE } from '../../kube/api-error';
import type { KubeClient } from '../../kube/client';
import {
  keyOf,
  type EndpointSlice,
  type MultiNetworkPolicy,
  type NetworkAttachmentDefinition,
  type Service,
} from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { splitAttachmentName } from '../../model/npwg/attachment-name';
import { append } from '../../model/groups';
import { keyProblems } from '../../model/api/metadata-keys';
import { Label, PROXY_NAME, SYSTEM_NAMESPACE, ZONE_LABEL } from '../../model/api/names';
import { Networks, readPodNetwork } from '../../model/api/pod-network';
import { readServiceIntent } from '../../model/service/intent';
import { readDaemons } from './daemons';
import type { ClusterFacts } from './facts';
import { judgeLimits } from './limits';
import { readPod, type PodFacts } from './pods';
import { type PolicyFacts, readPeers, readPolicies } from './policies';
import { gatherBackends } from './reported-addresses';

export type Lister = Pick<KubeClient, 'list' | 'listEach' | 'serverTimeMs'>;

/**
 * Reads what bears on these Services, in one namespace or with `undefined` in all. Pods and slices are
 * essential. The rest is beyond a tenant's usual rights, and is left out if it is forbidden.
 */
export async function gatherFacts(
  client: Lister,
  namespace: string | undefined,
  services: readonly Service[],
  clientNamespace?: string,
): Promise<ClusterFacts> {
  const slices = new Map<string, EndpointSlice[]>();
  const metadataOnly = { metadataOnly: true };
  const [attachments, podNetworks, namespaces, nodes, daemons, outside, pods, optedIn] = await Promise.all([
    gatherAttachments(client, namespace, services),
    ifAllowed(client.list(Resources.podNetworks).catch(withoutCrd(null))),
    ifAllowed(client.list(Resources.namespaces, metadataOnly)),
    ifAllowed(client.list(Resources.nodes, metadataOnly)),
    gatherDaemons(client),
    gatherBalancers(client, namespace),
    gatherPods(client, namespace),
    client.list(Resources.services, { namespace, labelSelector: `${Label.ProxyName}=${PROXY_NAME}` }),
    client.listEach(Resources.slices, { namespace, labelSelector: Label.ServiceName }, (slice) =>
      append(
        slices,
        `${slice.metadata.namespace}/${slice.metadata.labels?.[Label.ServiceName] ?? ''}`,
        slice,
      ),
    ),
  ]);
  // The daemons run without Byway's CRDs too.
  const hasRun = daemons && (daemons.agents.length > 0 || daemons.controller.state !== 'Absent');
  if (podNetworks === null && !hasRun) throw notInstalled('its CustomResourceDefinitions are missing');
  const labels =
    namespaces && new Map(namespaces.map(({ metadata }) => [metadata.name, metadata.labels ?? {}]));
  // PodNetworks select by the labels of namespaces.
  const known =
    podNetworks === undefined || (podNetworks?.length && !labels) ? undefined : (podNetworks ?? []);
  const served = optedIn.flatMap((service) => trimService(service) ?? []);
  const isRestricted = served.some(({ intent }) => intent.served && intent.visibility);
  const facts = {
    namespace,
    services: served,
    ...(await gatherPolicies(client, [namespace, clientNamespace], isRestricted)),
    ...pods,
    slices,
    ...attachments,
    ...outside,
    networks: new Networks(known?.map(readPodNetwork) ?? [], (name) => labels?.get(name)),
    podNetworks: known,
    namespaces: labels,
    namespaceProblems: new Map(
      namespaces?.map(({ metadata }) => [metadata.name, keyProblems('Namespace', metadata)]),
    ),
    limits: judgeLimits(served, slices),
    nodes:
      nodes && new Map(nodes.map(({ metadata }) => [metadata.name, { zone: metadata.labels?.[ZONE_LABEL] }])),
    daemons,
  };
  return { ...facts, backends: await gatherBackends(client, facts, namespace, served) };
}

/** The Leases' age is taken as of the request, so that a slow list doesn't make an agent look silent. */
async function gatherDaemons(client: Lister): Promise<ClusterFacts['daemons']> {
  const askedAtMs = Date.now();
  const leases = await ifAllowed(client.list(Resources.leases, { namespace: SYSTEM_NAMESPACE }));
  return leases && readDaemons(leases, client.serverTimeMs(askedAtMs));
}

/** A pod of any namespace may have a backend's address, or be a gateway. */
async function gatherPods(
  client: Lister,
  own: string | undefined,
): Promise<Pick<ClusterFacts, 'pods' | 'podsOnlyFrom'>> {
  const list = async (namespace?: string): Promise<ClusterFacts['pods']> => {
    const pods = new Map<string, PodFacts[]>();
    await client.listEach(Resources.pods, { namespace, fieldSelector: UNFINISHED_PODS }, (object) => {
      const pod = readPod(object);
      const matters =
        own === undefined || pod.namespace === own || pod.requested.length > 0 || pod.running?.links.length;
      if (matters) append(pods, pod.namespace, pod);
    });
    return pods;
  };
  const all = await (own === undefined ? list() : ifAllowed(list()));
  return all ? { pods: all } : { pods: await list(own), podsOnlyFrom: own };
}

/** The PeerSlices may be large, and are read only if a policy or a restricted Service needs them. */
async function gatherPolicies(
  client: Lister,
  namespaces: readonly (string | undefined)[],
  isRestricted: boolean,
): Promise<PolicyFacts> {
  const list = (namespace?: string): Promise<MultiNetworkPolicy[] | undefined> =>
    ifAllowed(client.list(Resources.policies, { namespace }).catch(withoutCrd([])));
  const all = await list();
  const own = all ? [] : [...new Set(namespaces)].filter((namespace) => namespace !== undefined);
  const lists = await Promise.all(own.map(list));
  const objects = all ?? lists.flatMap((each) => each ?? []);
  const slices =
    isRestricted || objects.length > 0
      ? await ifAllowed(client.list(Resources.peerSlices).catch(withoutCrd([])))
      : [];
  return {
    policies: readPolicies(objects),
    policiesFrom: all ? 'all' : new Set(own.filter((_, index) => lists[index])),
    peers: slices && readPeers(slices),
  };
}

async function gatherBalancers(
  client: Lister,
  namespace: string | undefined,
): Promise<Pick<ClusterFacts, 'pools' | 'balancers' | 'claims' | 'classes'>> {
  const [pools, balancers, claims, classes] = await Promise.all([
    ifAllowed(client.list(Resources.pools).catch(withoutCrd([]))),
    ifAllowed(client.list(Resources.balancers).catch(withoutCrd([]))),
    ifAllowed(client.list(Resources.claims, { namespace }).catch(withoutCrd([]))),
    ifAllowed(client.list(Resources.classes).catch(withoutCrd([]))),
  ]);
  return {
    pools,
    balancers,
    claims,
    classes: classes && new Set(classes.map(({ metadata }) => metadata.name)),
  };
}

async function gatherAttachments(
  client: Lister,
  own: string | undefined,
  services: readonly Service[],
): Promise<Pick<ClusterFacts, 'attachments' | 'attachmentFacts' | 'attachmentsFrom'>> {
  const list = async (namespace?: string): Promise<NetworkAttachmentDefinition[] | undefined> => {
    const found = await ifAllowed(client.list(Resources.attachments, { namespace }).catch(withoutCrd(null)));
    if (found === null) throw notInstalled('the NetworkAttachmentDefinition CRD is missing');
    return found;
  };
  const read = (
    objects: NetworkAttachmentDefinition[],
  ): Pick<ClusterFacts, 'attachments' | 'attachmentFacts'> => ({
    attachments: new Map(objects.map(({ metadata, spec }) => [keyOf(metadata), spec?.config ?? ''])),
    attachmentFacts: new Map(objects.map((object) => [keyOf(object.metadata), trimAttachment(object)])),
  });
  const all = await list();
  if (all) return { ...read(all), attachmentsFrom: 'all' };

  const named = services
    .map(readServiceIntent)
    .flatMap((intent) => (intent.served ? splitAttachmentName(intent.attachment).namespace : []));
  const namespaces = [...new Set([own, ...named])].filter((namespace) => namespace !== undefined);
  const lists = await Promise.all(namespaces.map(list));
  return {
    ...read(lists.flatMap((objects) => objects ?? [])),
    attachmentsFrom: new Set(namespaces.filter((_, index) => lists[index])),
  };
}

/** Resolves to `undefined` if the user may not. */
export function ifAllowed<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    if (isApiError(error, 403)) return undefined;
    throw error;
  });
}

/** A handler that gives `value` for a resource whose CRD the cluster lacks. */
export function withoutCrd<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (isApiError(error, NO_SUCH_RESOURCE)) return value;
    throw error;
  };
}

function notInstalled(evidence: string): Error {
  return new Error(`Byway is not installed in this cluster (${evidence}): apply conf/byway.yaml`);
}
