import { readFileSync } from 'node:fs';
import { Annotation, Label, LEGACY_SLICE_MANAGER, MANAGER, PROXY_NAME } from '../../src/model/api/names';
import { BACKEND_PORT, NETWORK, pod, service } from '../lab/manifests';
import { PRIMARY_CONFLIST } from '../lab/node-config';
import { seen, startLoad } from '../lab/traffic';
import { untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';
import { attachAsMultus, oldProxyScript } from '../support/multus';

const { cluster, byway, newTenant } = useCluster();
const node = cluster.node('n1');
const OLD_LEASE = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
let tenant, web, clients, latecomer;

// These pods start while the node's conflist has no Byway, so only libcni's cache knows their sandboxes.
beforeAll(async () => {
  tenant = await newTenant('migration');
  const original = readFileSync(node.path(PRIMARY_CONFLIST), 'utf8');
  const conflist = JSON.parse(original);
  node.writeFile(PRIMARY_CONFLIST, JSON.stringify({ ...conflist, plugins: conflist.plugins.slice(0, -1) }));
  try {
    const names = ['web', 'nft', 'legacy', 'latecomer'];
    // A cluster that Byway comes to has another IPAM.
    await tenant.apply(
      tenant.hostLocalNetwork(),
      ...names.map((name) => pod(name, { app: name, node: node.name })),
    );
    const pods = await Promise.all(names.map((name) => tenant.pod(name)));
    [web, latecomer, clients] = [pods[0], pods[3], pods.slice(1, 3)];
  } finally {
    node.writeFile(PRIMARY_CONFLIST, original);
  }
});

afterAll(() => byway.startAll());

test('Byway takes over from multus-service under traffic, and leaves nothing of it', async () => {
  await Promise.all([byway.controller, ...byway.agents].map((daemon) => daemon.stop()));
  await tenant.apply(service('web'));
  const vip = await tenant.vip('web');
  const backend = tenant.address(10);
  for (const [index, each] of [web, ...clients].entries()) {
    await attachAsMultus(tenant, each, tenant.address(10 + index));
  }
  for (const [index, client] of clients.entries()) {
    const script = oldProxyScript(
      client.name,
      [vip.address, '10.96.99.99'],
      backend,
      tenant.address(11 + index),
    );
    await client.run([
      'sh',
      '-ec',
      `${script}; iptables-${client.name} -t nat -A OUTPUT -p udp --dport 9 -j RETURN`,
    ]);
  }
  await tenant.apply({
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: {
      name: 'web-multus-abcde',
      labels: {
        [Label.ServiceName]: 'web',
        [Label.ProxyName]: PROXY_NAME,
        [Label.SliceManagedBy]: LEGACY_SLICE_MANAGER,
      },
    },
    addressType: 'IPv4',
    ports: [{ name: 'tcp', port: BACKEND_PORT }],
    endpoints: [{ addresses: [backend] }],
  });
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  const lease = { holderIdentity: 'old', leaseDurationSeconds: 3600, renewTime };
  await cluster.request('POST', OLD_LEASE, { metadata: { name: 'multus-service-controller' }, spec: lease });
  const { metadata: before } = await tenant.get('services/web');
  const loads = clients.flatMap((client) => [
    startLoad(client, vip),
    startLoad(client, { ...vip, held: true }),
  ]);
  await Promise.all(loads.map((load) => load.advance()));

  // The agents come first, so for a while the old slices are all that there is.
  await Promise.all(byway.agents.map((agent) => agent.run()));
  for (const client of clients) {
    await eventually(async () => {
      expect(await client.run([`iptables-${client.name}-save`])).not.toContain('MULTUS');
      expect(await client.run(['ip', 'route', 'show', 'proto', 'kernel'])).not.toContain('10.96.');
    });
    expect(await client.run([`iptables-${client.name}-save`])).toContain('--dport 9 -j RETURN');
  }
  await Promise.all(loads.map((load) => load.advance()));

  await byway.controller.run();
  const spec = { renewTime: new Date().toISOString().replace('Z', '000Z') };
  await cluster.request('PATCH', `${OLD_LEASE}/multus-service-controller`, { spec });
  expect(await tenant.warning('web', 'MultusServiceRunning')).toContain('multus-service');
  const managers = async () => {
    const { items } = await cluster.get(
      `/apis/discovery.k8s.io/v1/namespaces/${tenant.namespace}/endpointslices`,
    );
    return items.map(({ metadata }) => metadata.labels[Label.SliceManagedBy]);
  };
  expect(await managers()).toContain(LEGACY_SLICE_MANAGER);
  await cluster.request('DELETE', `${OLD_LEASE}/multus-service-controller`);
  await eventually(async () => expect(await managers()).not.toContain(LEGACY_SLICE_MANAGER));
  expect(await managers()).toContain(MANAGER);

  await Promise.all(loads.map((load) => load.advance()));
  for (const tally of await Promise.all(loads.map((load) => load.stop()))) {
    expect(tally.failures).toEqual([]);
    expect(seen(tally, 'address')).toEqual([backend]);
  }
  const { metadata: after } = await tenant.get('services/web');
  expect(after.labels).toEqual(before.labels);
  expect(after.annotations).toMatchObject(before.annotations);
});

test("an adopted pod is known by its sandbox's ID in libcni's cache, follows changes, and is forgotten", async () => {
  const [client] = clients;
  const recordOf = () => node.records().find((record) => record.pod?.uid === client.object.metadata.uid);
  expect(recordOf()).toMatchObject({
    origin: 'adopted',
    containerId: expect.stringMatching(/^[0-9a-f]{64}$/),
    netns: { path: client.netnsOnNode },
    links: [{ attachment: `${tenant.namespace}/${NETWORK}`, ifname: 'net1' }],
  });

  await tenant.apply(service('later', { spec: { selector: { app: 'web' } } }));
  await untilReaches(client, await tenant.vip('later'), [tenant.address(10)]);

  await tenant.kubectl('delete', 'pod', client.name, '--grace-period=1');
  await eventually(() => recordOf() === undefined, { timeoutMs: 45_000 });
});

test('a pod that started before Byway was in place gets an Event', async () => {
  expect(latecomer.object.metadata.annotations[Annotation.NetworkStatus]).toBeUndefined();
  expect(await tenant.warning('latecomer', 'NetworksNotAttached')).toContain('Delete the pod');
});
