/** Ten namespaces of apps that call each other, the policies that allow it, and the apps' pods on another node. */
import { ADDRESS_CONDITION, formatAddressCondition } from '../../src/model/api/address-condition';
import { Annotation } from '../../src/model/api/names';
import { parseAddresses } from '../../src/model/net/address';
import type { AttachmentName } from '../../src/model/npwg/attachment-name';
import { BACKEND_PORT, pod } from '../../test/lab/manifests';
import { progress } from '../progress';
import { inParallel } from '../repeat';
import type { BenchCluster } from './cluster';
import type { PodName } from './pod';
import { addressAt, ATTACHMENT, nodeName, range, type Scale } from './workload';

export const NAMESPACES = 10;
export const PEERS_PER_POLICY = 4;
/** Every local pod may reach the one peer that has the label `release`, at the port of its value. */
export const RELEASE_PORTS = { blue: BACKEND_PORT, green: BACKEND_PORT + 1 } as const;
/** It and the next peer are outside the wide selector. */
export const RELEASED_PEER = 2 * NAMESPACES;

const POLICY_API = 'k8s.cni.cncf.io/v1beta1';
/** Those of a namespace that select all its pods. The rest are two for each app. */
const COMMON_POLICIES = 2;
const CALLED_APPS = 3;
const WIDE = { tier: 'shared' };

/** Pods and policies are dealt out to the namespaces by their index. */
const namespaceOf = (index: number): string => `team-${index % NAMESPACES}`;
const rankOf = (index: number): number => Math.floor(index / NAMESPACES);
const appCount = ({ policies }: Scale): number => Math.max(2, (rankOf(policies) - COMMON_POLICIES) >> 1);
export const portOfApp = (app: number): number => 10_000 + app;
/** The first peers are the Services' endpoints. */
export const peerAddress = (index: number): string => addressAt(172, 18, 1 + index);

export interface PodPlace {
  readonly namespace: string;
  readonly labels?: object;
}

export async function createPod(
  { api }: BenchCluster,
  node: string,
  { namespace, labels }: PodPlace,
  name?: string,
): Promise<PodName> {
  const { metadata, spec } = pod('', { node, networks: ATTACHMENT }) as { metadata: object; spec: object };
  const manifest = { metadata: { ...metadata, name, generateName: 'local-', labels }, spec };
  const path = `/api/v1/namespaces/${namespace}/pods`;
  return ((await api.request('POST', path, manifest)) as { metadata: PodName }).metadata;
}

export function appPod(index: number, scale: Scale): PodPlace {
  return { namespace: namespaceOf(index), labels: { app: `app-${rankOf(index) % appCount(scale)}` } };
}

export async function addNamespaces({ api }: BenchCluster): Promise<void> {
  for (const index of range(NAMESPACES))
    await api.request('POST', '/api/v1/namespaces', { metadata: { name: namespaceOf(index) } });
}

/** Each has the status that the kubelet and the agent of node 2 would give it. */
export async function addPeers(cluster: BenchCluster, scale: Scale): Promise<void> {
  const count = scale.policies * PEERS_PER_POLICY;
  await cluster.addNode(2);
  await inParallel(range(count), 16, async (index) => {
    progress(`writing peer ${index + 1} of ${count}`);
    const { namespace, labels } = appPod(index, scale);
    const own = { namespace, labels: { ...labels, ...(rankOf(index) % 4 === 0 && WIDE) } };
    await createPod(cluster, nodeName(2), own, `peer-${index}`);
    const podIP = addressAt(10, 245, 1 + index);
    const message = formatAddressCondition(parseAddresses([podIP])[0], [
      { attachment: ATTACHMENT as AttachmentName, given: parseAddresses([peerAddress(index)]), late: [] },
    ]);
    const conditions = [{ type: ADDRESS_CONDITION, status: 'True', message }];
    const status = { phase: 'Running', podIP, podIPs: [{ ip: podIP }], conditions };
    await cluster.api.request('PATCH', `${peerPath(index)}/status`, { status });
  });
}

export async function setRelease({ api }: BenchCluster, release: keyof typeof RELEASE_PORTS): Promise<void> {
  await api.request('PATCH', peerPath(RELEASED_PEER), { metadata: { labels: { release } } });
}

export async function addPolicies({ api, controller }: BenchCluster, scale: Scale): Promise<void> {
  await controller.waitUntil(() => api.get(`/apis/${POLICY_API}/multi-networkpolicies`));
  await inParallel(range(scale.policies), 16, async (index) => {
    progress(`writing policy ${index + 1} of ${scale.policies}`);
    await api.request('POST', `/apis/${POLICY_API}/namespaces/${namespaceOf(index)}/multi-networkpolicies`, {
      apiVersion: POLICY_API,
      kind: 'MultiNetworkPolicy',
      metadata: { name: `policy-${rankOf(index)}`, annotations: { [Annotation.PolicyFor]: ATTACHMENT } },
      spec: commonSpecs()[rankOf(index)] ?? appSpec(index, scale),
    });
  });
}

function peerPath(index: number): string {
  return `/api/v1/namespaces/${namespaceOf(index)}/pods/peer-${index}`;
}

const tcp = (port: number): object[] => [{ protocol: 'TCP', port }];

function commonSpecs(): object[] {
  const anywhere = (matchLabels: object): object[] => [
    { namespaceSelector: {}, podSelector: { matchLabels } },
  ];
  const releases = Object.entries(RELEASE_PORTS).map(([release, port]) => ({
    to: anywhere({ release }),
    ports: tcp(port),
  }));
  const movedEndpoints = { to: [{ ipBlock: { cidr: '172.19.0.0/24' } }], ports: tcp(BACKEND_PORT) };
  return [
    {
      podSelector: {},
      policyTypes: ['Ingress', 'Egress'],
      ingress: [{ from: anywhere(WIDE), ports: tcp(BACKEND_PORT) }],
      egress: [{ to: anywhere(WIDE), ports: tcp(BACKEND_PORT) }],
    },
    { podSelector: {}, policyTypes: ['Egress'], egress: [...releases, movedEndpoints] },
  ];
}

/** An app calls the next app of its namespace, and later apps of the next two namespaces. */
function appSpec(index: number, scale: Scale): object {
  const [app, apps] = [(rankOf(index) - COMMON_POLICIES) >> 1, appCount(scale)];
  const isIngress = rankOf(index) % 2 === 0;
  const rules = range(CALLED_APPS).map((step) => {
    const other = (app + (isIngress ? apps - 1 : 1) * (step + 1)) % apps;
    const namespace = namespaceOf(index + (isIngress ? NAMESPACES - step : step));
    const peer = {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      podSelector: { matchLabels: { app: `app-${other}` } },
    };
    return isIngress
      ? { from: [peer], ports: tcp(portOfApp(app)) }
      : { to: [peer], ports: tcp(portOfApp(other)) };
  });
  return {
    podSelector: { matchLabels: { app: `app-${app}` } },
    ...(isIngress
      ? { policyTypes: ['Ingress'], ingress: rules }
      : { policyTypes: ['Egress'], egress: rules }),
  };
}
