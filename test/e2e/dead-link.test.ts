/** The tests run in order, on a load balancer with a gateway and a backend on each node. */
import { buildImage, IMAGE_ARCHIVE } from '../../build/container-image';
import { GATEWAY_NAMESPACE } from '../../src/model/api/names';
import { loseFrames, stopLosingFrames } from '../lab/frame-loss';
import { pod, service } from '../lab/manifests';
import { Tenant } from '../lab/tenant';
import { addressesOf, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

jest.setTimeout(240_000);
const { cluster, newTenant } = useCluster();
const gatewayPods = new Tenant(cluster, GATEWAY_NAMESPACE);
const PATIENCE = { timeoutMs: 120_000, intervalMs: 500 };

let tenant, host, client, backends, inside, outside;

const own = (kind, spec) => ({
  apiVersion: 'byway.dev/v1alpha1',
  kind,
  metadata: { name: 'dead-link' },
  spec,
});
const status = async () => (await cluster.get('/apis/byway.dev/v1alpha1/loadbalancers/dead-link-1')).status;
const gatewayOn = async (node) => (await status()).members.find((member) => member.node === node).name;
const degraded = async () => (await status()).conditions.find(({ type }) => type === 'Degraded');
const untilWhole = () => eventually(async () => expect((await degraded()).status).toBe('False'), PATIENCE);
const untilReplaced = (node, name) =>
  eventually(async () => expect(await gatewayOn(node)).not.toBe(name), PATIENCE);

beforeAll(async () => {
  tenant = await newTenant('dead-link');
  host = await cluster.addHost('dead-link', [`${tenant.address(210)}/24`]);
  await buildImage();
  await cluster.importImage(IMAGE_ARCHIVE);
  const network = `${tenant.namespace}/data`;
  await cluster.apply([
    own('AddressPool', { network, cidrs: [`${tenant.address(224)}/28`] }),
    own('LoadBalancerClass', { network }),
  ]);
  await tenant.apply(
    tenant.network(),
    service('web', { spec: { type: 'LoadBalancer', loadBalancerClass: 'byway.dev/dead-link' } }),
    ...cluster.nodes.map(({ name }) => pod(`web-${name}`, { app: 'web', node: name })),
    pod('client', { node: 'n1' }),
  );
  [client, backends, inside] = await Promise.all([
    tenant.pod('client'),
    tenant.pods('web', 2),
    tenant.vip('web'),
  ]);
  await untilWhole();
  const address = await eventually(
    async () => (await tenant.get('services/web')).status.loadBalancer.ingress[0].ip,
  );
  outside = { ...inside, address };
}, 400_000);

afterAll(async () => {
  await Promise.all([host?.kill(), cluster.node('n2').ip('link set data0 up')]);
  await cluster.kubectl(['delete', '--wait=false', 'loadbalancerclass,loadbalancer,addresspool', '--all']);
});

test("while a node's link is down its backend is left out, and its gateway is replaced", async () => {
  const [kept, dead] = [await gatewayOn('n1'), await gatewayOn('n2')];
  const addresses = await addressesOf(backends);
  const survivor = [await backends[0].address()];
  await cluster.node('n2').ip('link set data0 down');
  await untilReaches(client, inside, survivor);
  await untilReaches(host, outside, survivor);
  expect(await tenant.warning('web', 'PodsWithDeadLink')).toContain('web-n2');
  await untilReplaced('n2', dead);

  await cluster.node('n2').ip('link set data0 up');
  await untilWhole();
  await untilReaches(client, inside, addresses);
  await untilReaches(host, outside, addresses);
  expect(await gatewayOn('n1')).toBe(kept);
});

test('pods and gateways avoid a backend that falls silent with its link up', async () => {
  await loseFrames(backends[1], 'net1');
  try {
    const survivor = [await backends[0].address()];
    await untilReaches(host, outside, survivor);
    await untilReaches(client, inside, survivor);
  } finally {
    await stopLosingFrames(backends[1]);
  }
  await untilReaches(host, outside, await addressesOf(backends));
  await untilReaches(client, inside, await addressesOf(backends));
});

test('a gateway whose link is deleted is replaced by one that works', async () => {
  const { active, members } = await status();
  const holder = await gatewayPods.pod(active);
  await holder.run(['ip', 'link', 'delete', 'net1']);
  await untilReplaced(holder.node.name, active);
  await untilWhole();
  await untilReaches(host, outside, await addressesOf(backends));
  expect((await status()).active).toBe(members.find(({ name }) => name !== active).name);
});
