import { Annotation, Label } from '../../src/model/api/names';
import { askingFirst, BACKEND_PORT, HEALTH_PORT, NETWORK, pod, service } from '../lab/manifests';
import { ask } from '../lab/traffic';
import { untilAllowed, untilDropped, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { cluster, newTenant } = useCluster();

const [REACHES, REFUSED] = ['web', 'Connection refused'];
const SERVICES = {
  absent: undefined,
  cluster: 'cluster',
  namespace: 'namespace',
  dmz: 'dmz',
  typo: 'public',
};

let owner, dmz, clients;

const labelDmz = (value) =>
  cluster.request('PATCH', `/api/v1/namespaces/${dmz.namespace}`, {
    metadata: { labels: { [Label.Dmz]: value } },
  });

beforeAll(async () => {
  const tenants = await Promise.all(['owner', 'dmz', 'other'].map((label) => newTenant(label)));
  [owner, dmz] = tenants;
  await labelDmz('true');
  const services = Object.entries(SERVICES).map(([name, value]) =>
    service(name, { annotations: { [Annotation.Visibility]: value }, spec: { selector: { app: 'web' } } }),
  );
  const network = owner.network();
  network.metadata.annotations = { [Annotation.AllowedNamespaces]: '*' };
  await owner.apply(network, ...services, pod('web', { app: 'web' }));
  await Promise.all(
    tenants.map((tenant) => tenant.apply(pod('client', { networks: `${owner.namespace}/${NETWORK}` }))),
  );
  clients = await Promise.all(tenants.map((tenant) => tenant.pod('client')));
});

async function untilOutcomes(name, expected) {
  const vip = await owner.vip(name);
  await eventually(async () => {
    const tallies = await Promise.all(clients.map((client) => ask(client, vip)));
    expect(tallies.map(({ answers, failures }) => answers[0]?.hostname ?? failures[0])).toEqual(expected);
  });
}

test.each([
  ['absent', [REACHES, REACHES, REACHES]],
  ['cluster', [REACHES, REACHES, REACHES]],
  ['namespace', [REACHES, REFUSED, REFUSED]],
  ['dmz', [REACHES, REACHES, REFUSED]],
  ['typo', [REACHES, REFUSED, REFUSED]],
])("visibility %s: clients of the Service's namespace, a DMZ and another get %j", untilOutcomes);

test('an unknown value gets an Event', async () => {
  expect(await owner.warning('typo', 'InvalidVisibility')).toContain('public');
});

test("a backend's own address is closed on the ports that only restricted Services target", async () => {
  const restricted = (name, value, port, spec) =>
    service(name, {
      annotations: { [Annotation.Visibility]: value },
      spec: { selector: { app: 'redis' }, ports: [{ port, targetPort: port }], ...spec },
    });
  await owner.apply(
    restricted('redis', 'namespace', BACKEND_PORT),
    restricted('redis-peers', 'dmz', HEALTH_PORT, { clusterIP: 'None' }),
  );
  await owner.apply(pod('redis', { app: 'redis' }));
  const [redis, web] = await Promise.all(['redis', 'web'].map((name) => owner.pod(name)));
  const expectOnly = async (allowed, backend, port) => {
    const question = { address: await backend.address(), port };
    await Promise.all(
      clients.map((client, at) => (at < allowed ? untilAllowed : untilDropped)(client, question)),
    );
  };
  await expectOnly(1, redis, BACKEND_PORT);
  await expectOnly(2, redis, HEALTH_PORT);
  await expectOnly(3, web, BACKEND_PORT);

  const vip = await owner.vip('redis');
  await untilAllowed(clients[0], vip);
  await owner.apply(pod('new-client', { spec: askingFirst({ ...vip, timeoutMs: 20_000 }) }));
  await owner.pod('new-client');
});

test("running pods follow their namespace's label", async () => {
  await labelDmz(null);
  await untilOutcomes('dmz', [REACHES, REFUSED, REFUSED]);
});
