import { Annotation, GATEWAY_NAMESPACE } from '../../src/model/api/names';
import { attachment } from '../../test/lab/manifests';
import { bywayAttaching, MACVLAN } from './cni';
import { OTHER_NETWORK, OTHER_POOL, OTHER_SUBNET } from './large-services';
import type { BenchNode } from './node';
import { BarePod, type PodName } from './pod';
import type { BenchCluster } from './cluster';
import { NODE_NAME } from './workload';

const GATEWAYS = `/api/v1/namespaces/${GATEWAY_NAMESPACE}/pods`;

/** A second attachment on the same link, with a pool and a class of one gateway. */
export async function addOtherNetwork({ api }: BenchCluster): Promise<void> {
  const ranges = [[{ subnet: OTHER_SUBNET, rangeStart: '172.24.1.1', rangeEnd: '172.24.255.254' }]];
  const config = { ...MACVLAN, name: OTHER_NETWORK, ipam: { ...MACVLAN.ipam, ranges } };
  const custom = (kind: string, spec: object): object => ({
    apiVersion: 'byway.dev/v1alpha1',
    kind,
    metadata: { name: OTHER_NETWORK },
    spec: { network: `default/${OTHER_NETWORK}`, ...spec },
  });
  await api.apply(
    [
      attachment(OTHER_NETWORK, config) as object,
      custom('AddressPool', { cidrs: [OTHER_POOL] }),
      custom('LoadBalancerClass', { gateway: { replicas: 1 } }),
    ],
    'default',
  );
}

/** Does the scheduler's, the kubelet's and the runtime's work for the pod of a balancer that has been asked for. */
export async function startGateway(node: BenchNode): Promise<BarePod> {
  const { api } = node.cluster;
  type Listed = { items: { metadata: PodName & { annotations: Record<string, string> } }[] };
  const find = async (): Promise<Listed['items'][0] | undefined> =>
    ((await api.request('GET', GATEWAYS)) as Listed).items[0];
  await api.apiServer.waitUntil(async () => (await find()) !== undefined);
  const { metadata } = (await find()) ?? {};
  if (metadata === undefined) throw new Error("the balancer's pod has gone");
  const { name, annotations } = metadata;
  await api.request('POST', `${GATEWAYS}/${name}/binding`, {
    metadata: { name },
    target: { name: NODE_NAME },
  });
  const pod = await BarePod.start(node, metadata);
  await pod.call(bywayAttaching({ [Annotation.Networks]: annotations[Annotation.Networks] ?? '' }));
  await pod.reportRunning();
  return pod;
}

/** Its node is about to go. */
export async function deleteGateways({ api }: BenchCluster): Promise<void> {
  await api.request('DELETE', `${GATEWAYS}?gracePeriodSeconds=0`);
}
