import { Annotation, Label } from '../../src/model/api/names';
import { BACKEND_PORT, NETWORK, pod, service } from '../lab/manifests';
import { ask } from '../lab/traffic';
import { useCluster } from '../support/e2e';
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

test("it is no firewall: a backend's own address stays reachable", async () => {
  const backend = { address: await (await owner.pod('web')).address(), port: BACKEND_PORT };
  expect((await ask(clients[2], backend)).answers).toMatchObject([{ hostname: 'web' }]);
});

test("running pods follow their namespace's label", async () => {
  await labelDmz(null);
  await untilOutcomes('dmz', [REACHES, REFUSED, REFUSED]);
});
