import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE } from '../../build/paths';
import { DEFAULT_STATE_DIR } from '../../src/model/api/names';
import { PLUGIN_PATH } from '../lab/byway';
import { run } from '../lab/command';
import { BACKEND_PORT, pod, service } from '../lab/manifests';
import { addressesOf, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { cluster, byway, newTenant } = useCluster();

let tenant, addresses;

beforeAll(async () => {
  tenant = await newTenant('commands');
  const backends = ['n1', 'n2'].map((node) => pod(`web-${node}`, { app: 'web', node }));
  await tenant.apply(tenant.network(), service('web'), ...backends, pod('client', { node: 'n1' }));
  addresses = await addressesOf(await tenant.pods('web', 2));
  await untilReaches(await tenant.pod('client'), await tenant.vip('web'), addresses);
});

const ask = (...args) =>
  run([EXECUTABLE, ...args, '-n', tenant.namespace, '--kubeconfig', cluster.kubeconfig]);

test('explain shows the backends that the client really reaches', async () => {
  const text = await eventually(() => ask('explain', 'web', '--from', 'client'));
  expect(new Set(text.match(/\S+(?= +web-n\d on n\d +ready$)/gm))).toEqual(
    new Set(addresses.map((each) => `${each}:${BACKEND_PORT}`)),
  );
  expect(text).toMatch(/✓ Agent +n1 is current/);
});

test('status shows both nodes current, and the Service ready', async () => {
  expect(JSON.parse(await eventually(() => ask('status', '-o', 'json')))).toMatchObject({
    controller: { state: 'Running' },
    nodes: ['n1', 'n2'].map((node) => ({ node, state: 'Current' })),
    services: [{ name: 'web', state: 'Ready', readyBackends: 2 }],
  });
});

test("doctor finds a node's agent and pods in order", async () => {
  const text = await cluster.node('n1').run([PLUGIN_PATH, 'doctor']);
  expect(text).toMatch(/✓ Agent +answers\n/);
  expect(text).toMatch(/ Pods +([1-9]\d*) of \1 as planned\n/);
});

test("doctor names a running pod whose record is lost, by the runtime's own list", async () => {
  const node = cluster.node('n1');
  const { containerId } = node
    .records()
    .find((record) => record.pod?.name === 'client' && record.pod.namespace === tenant.namespace);
  const directory = node.path(join(DEFAULT_STATE_DIR, 'records', containerId));
  const aside = node.path(join(DEFAULT_STATE_DIR, 'aside'));
  await byway.agents[0].stop();
  renameSync(directory, aside);
  try {
    const { code, stdout } = await node.attempt([PLUGIN_PATH, 'doctor']);
    expect([code, stdout.match(/RecordLost: .*, but/g)]).toEqual([
      2,
      [expect.stringContaining(`${tenant.namespace}/client`)],
    ]);
  } finally {
    renameSync(aside, directory);
    await byway.startAll();
  }
});

test("explain pod/NAME shows a real pod's link, and what it reaches and backs", async () => {
  const address = await (await tenant.pod('web-n1')).address();
  await eventually(async () =>
    expect(JSON.parse(await ask('explain', 'pod/web-n1', '-o', 'json'))).toMatchObject({
      works: true,
      networks: [
        { attachment: `${tenant.namespace}/data`, interface: 'net1', addresses: [address], link: 'up' },
      ],
      reaches: [{ name: 'web', state: 'Ready', readyBackends: 2 }],
      backs: [{ state: 'ready', endpoints: expect.arrayContaining([`${address}:${BACKEND_PORT}/TCP`]) }],
      steps: ['Networks', 'IPAM', 'Addresses', 'Links', 'Rules', 'Agent', 'Services'].map((name) => ({
        name,
        verdict: 'ok',
      })),
    }),
  );
});

test.each(['view', 'edit'])('the role %s lists attachments and classes, and writes neither', async (role) => {
  const [local, everywhere] = ['local', 'everywhere'].map((scope) => `${tenant.namespace}-${role}-${scope}`);
  await tenant.kubectl('create', 'rolebinding', local, `--clusterrole=${role}`, `--user=${local}`);
  await cluster.kubectl([
    'create',
    'clusterrolebinding',
    everywhere,
    `--clusterrole=${role}`,
    `--user=${everywhere}`,
  ]);
  const may = async (user, verb, group, resource, namespace) => {
    const spec = { user, resourceAttributes: { verb, group, resource, namespace } };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    return (await cluster.request('POST', path, { spec })).status.allowed;
  };
  const attachments = ['k8s.cni.cncf.io', 'network-attachment-definitions', tenant.namespace];
  const classes = ['byway.dev', 'loadbalancerclasses'];
  try {
    await eventually(async () =>
      expect(await tenant.kubectl('get', 'net-attach-def', '-o', 'name', '--as', local)).toMatch(/\/data\n/),
    );
    await eventually(() => may(everywhere, 'list', ...classes));
    for (const verb of ['create', 'update', 'patch', 'delete'])
      for (const what of [attachments, classes]) expect(await may(everywhere, verb, ...what)).toBe(false);
  } finally {
    await cluster.kubectl(['delete', 'clusterrolebinding', everywhere]);
  }
});
