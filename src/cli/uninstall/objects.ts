/** Removes Byway's objects from the API. Each step can be repeated, and none deletes a Service. */
import { EXPOSED } from '../../diagnosis/exposure';
import { isApiError } from '../../kube/api-error';
import type { KubeClient, ListOptions } from '../../kube/client';
import { inParallel } from '../../kube/loops';
import type { KubeObject, ObjectName, Service } from '../../kube/objects';
import { definitionNameOf, type Resource, Resources } from '../../kube/resources';
import { ADOPTED_ATTACHMENTS } from '../../model/api/adopted-attachments';
import { AGENT_LEASE_PREFIX } from '../../model/api/agent-lease';
import {
  Annotation,
  CONTROLLER_LEASE,
  FINALIZER,
  GATEWAY_NAMESPACE,
  INGRESS_PROXY_ROLE,
  Label,
  MANAGER,
  SYSTEM_NAMESPACE,
} from '../../model/api/names';
import { classNameOf } from '../../model/service/exposure';
import { AGENTS, ifServed, listIfServed, OWN_NAMESPACES } from './gather';

const CONCURRENCY = 8;
const RBAC = 'rbac.authorization.k8s.io/v1';
const ADMISSION = 'admissionregistration.k8s.io';
const VALIDATING = [
  ...['pods', 'leases', 'addresses'].map((name) => `byway-agent-${name}`),
  ...['objects', 'proxies', 'status', 'secrets', 'classes'].map((name) => `byway-ingress-${name}`),
  'byway-gateways',
];
const MUTATING = ['byway-hide-primary-addresses', 'byway-hide-primary-endpoints'];
const DEPLOYMENTS: Resource = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments' };

export const OWN_RESOURCES: readonly Resource[] = [
  Resources.claims,
  Resources.balancers,
  Resources.classes,
  Resources.pools,
  Resources.podNetworks,
  Resources.podAddresses,
  Resources.peerSlices,
];

/** All that the chart can put outside Byway's namespaces. By name, since a user's role may have a name like these. */
export const CLUSTER_OBJECTS: readonly (readonly [Resource, readonly string[]])[] = [
  [
    { apiVersion: RBAC, kind: 'ClusterRoleBinding', plural: 'clusterrolebindings' },
    ['byway-agent', 'byway-controller', 'byway-controller-ingress', 'byway-privileged-scc'],
  ],
  [
    { apiVersion: RBAC, kind: 'ClusterRole', plural: 'clusterroles' },
    [
      'byway-agent',
      'byway-controller',
      'byway-controller-ingress',
      'byway-edit',
      INGRESS_PROXY_ROLE,
      'byway-view',
      'byway-view-attachments',
      'byway-view-classes',
    ],
  ],
  ...policies('v1', 'Validating', VALIDATING),
  ...policies('v1', 'Mutating', MUTATING),
  ...policies('v1beta1', 'Mutating', MUTATING),
];

function policies(version: string, type: string, names: string[]): (readonly [Resource, string[]])[] {
  const apiVersion = `${ADMISSION}/${version}`;
  const plural = `${type.toLowerCase()}admission`;
  return [
    [{ apiVersion, kind: `${type}AdmissionPolicyBinding`, plural: `${plural}policybindings` }, names],
    [{ apiVersion, kind: `${type}AdmissionPolicy`, plural: `${plural}policies` }, names],
  ];
}

export function deleteController(client: KubeClient): Promise<void> {
  return client.delete(DEPLOYMENTS, { namespace: SYSTEM_NAMESPACE, name: 'byway-controller' });
}

export function deleteGateways(client: KubeClient): Promise<void> {
  return deleteAll(client, Resources.pods, { namespace: GATEWAY_NAMESPACE });
}

/** Takes back what the controller wrote. It must have stopped. */
export async function undoController(client: KubeClient): Promise<void> {
  await deleteAll(client, Resources.slices, { labelSelector: `${Label.SliceManagedBy}=${MANAGER}` });
  await deleteAll(client, Resources.ipAddresses, { labelSelector: `${Label.AddressManagedBy}=${MANAGER}` });
  // Or the agents of a later install would take pods that started meanwhile for adopted.
  await client.delete(Resources.configMaps, ADOPTED_ATTACHMENTS);
  await patchAll(client, Resources.services, withoutExposure, 'status');
  for (const resource of OWN_RESOURCES) await patchAll(client, resource, withoutFinalizer);
}

/** The CRDs of attachments and MultiNetworkPolicies stay: other programs and users' objects need them. */
export async function deleteDefinitions(client: KubeClient): Promise<void> {
  for (const resource of OWN_RESOURCES)
    await client.delete(Resources.definitions, { name: definitionNameOf(resource) });
}

export function deleteLeases(client: KubeClient): Promise<void> {
  return deleteAll(
    client,
    Resources.leases,
    { namespace: SYSTEM_NAMESPACE },
    ({ name }) => name === CONTROLLER_LEASE || name.startsWith(AGENT_LEASE_PREFIX),
  );
}

/** What `kubectl delete -f` would, with every manifest. */
export async function deleteManifest(client: KubeClient): Promise<void> {
  for (const [resource, names] of CLUSTER_OBJECTS)
    await forEach(names, (name) => ifServed(client.delete(resource, { name })));
  await client.delete(Resources.daemonSets, AGENTS);
  for (const name of OWN_NAMESPACES) {
    const namespace = await client.get(Resources.namespaces, { name });
    if (namespace && !namespace.metadata.deletionTimestamp)
      await client.delete(Resources.namespaces, { name });
  }
}

function withoutExposure(service: Service): object | undefined {
  const conditions = service.status?.conditions ?? [];
  const others = conditions.filter(({ type }) => type !== EXPOSED);
  const hasAddress =
    classNameOf(service) !== undefined && service.status?.loadBalancer?.ingress !== undefined;
  const hasPortals = service.metadata.annotations?.[Annotation.Portals] !== undefined;
  if (!hasAddress && !hasPortals && others.length === conditions.length) return undefined;
  return {
    metadata: {
      resourceVersion: service.metadata.resourceVersion,
      annotations: { [Annotation.Portals]: null },
    },
    status: { conditions: others, ...(hasAddress && { loadBalancer: { ingress: null } }) },
  };
}

function withoutFinalizer({
  metadata: { finalizers = [], resourceVersion },
}: KubeObject): object | undefined {
  if (!finalizers.includes(FINALIZER)) return undefined;
  return { metadata: { resourceVersion, finalizers: finalizers.filter((each) => each !== FINALIZER) } };
}

async function deleteAll(
  client: KubeClient,
  resource: Resource,
  options: ListOptions,
  isOurs: (name: ObjectName) => boolean = () => true,
): Promise<void> {
  const objects = await listIfServed(client, resource, { ...options, metadataOnly: true });
  const names = objects.map(({ metadata: { namespace, name } }) => ({ namespace, name }));
  await forEach(names.filter(isOurs), (name) => client.delete(resource, name));
}

/** Each patch replaces a list, so one whose object has changed meanwhile is made again from a new listing. */
async function patchAll<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  patchFor: (object: T) => object | undefined,
  subresource?: 'status',
  attempts = 5,
): Promise<void> {
  try {
    await forEach(await listIfServed(client, resource), async (object) => {
      const { namespace, name } = object.metadata;
      const patch = patchFor(object);
      if (patch) await client.patch(resource, { namespace, name, subresource }, patch);
    });
  } catch (error) {
    if (attempts === 1 || !isApiError(error, 'Conflict', 'NotFound')) throw error;
    await patchAll(client, resource, patchFor, subresource, attempts - 1);
  }
}

async function forEach<T>(items: readonly T[], act: (item: T) => Promise<void>): Promise<void> {
  const tasks = items.map((item) => () => act(item));
  const errors = await inParallel(tasks, CONCURRENCY);
  if (errors.length > 0) throw errors[0];
}
