/** What the controller says of policies, and publishes for them, under its shipped rights. */
import { ADDRESS_CONDITION } from '../../../src/model/api/address-condition';
import { policy } from '../../lab/manifests';
import { eventually } from '../../support/eventually';
import { NETWORK, startEnv } from './env';

const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const SLICES = '/apis/byway.dev/v1alpha1/peerslices';
let env, api, controller;

beforeAll(async () => {
  env = await startEnv();
  api = env.api;
  controller = await env.startController();
  await eventually(() => api.kubectl(['get', 'multi-policy']));
});
afterAll(() => env?.stop());

async function peer(t, n, address, options = {}) {
  await t.pod(n, options);
  const links = [{ attachment: `${t.name}/net`, given: [address] }];
  const message = JSON.stringify({ podIP: options.podIP, links });
  await t.patch('pods', `p${n}/status`, {
    status: { conditions: [{ type: ADDRESS_CONDITION, status: 'True', message }] },
  });
}

const expectPeers = (t, addresses) =>
  eventually(async () => {
    const entries = (await api.get(SLICES)).items.flatMap((slice) => slice.entries);
    const own = entries.filter(({ attachment }) => attachment === `${t.name}/net`);
    expect(own.flatMap((entry) => entry.addresses).sort()).toEqual(addresses);
  });

test.concurrent.each([
  ['MissingPolicyFor', { network: '' }, /names no network/],
  ['NetworkNotFound', { network: 'net, nte' }, /\/nte,/],
  ['InvalidPolicy', { ingress: [{ form: [] }] }, /allows nothing.*spec\.ingress\[0\].*"form"/],
  ['PolicyTooLarge', { ingress: [{ ports: Array(10_001).fill({ port: 1 }) }] }, /10001/],
])('a policy gets the Event %s', async (reason, spec, message) => {
  const t = await env.tenant();
  await api.apply([policy('good', { network: 'net' }), policy('bad', { network: 'net', ...spec })], t.name);
  expect(await t.expectWarnings('bad', reason)).toMatch(message);
  await t.outlastGrace();
  await t.expectWarnings('good');
});

test('only pods that something selects are published, from their ADD until they end', async () => {
  const t = await env.tenant();
  await Promise.all([
    peer(t, 1, '192.168.0.1', { started: false }),
    peer(t, 2, '192.168.0.2', { labels: {} }),
    // Of a sandbox that has been made again since.
    peer(t, 3, '192.168.0.3', { podIP: '10.244.9.9' }),
  ]);
  const from = [{ podSelector: { matchLabels: { app: 'web' } } }];
  await api.apply([policy('web', { network: 'net', ingress: [{ from }] })], t.name);
  await expectPeers(t, ['192.168.0.1']);
  await api.request('DELETE', `${SLICES}/peers-1`);
  await expectPeers(t, ['192.168.0.1']);

  await t.service('private', { annotations: { 'byway.dev/visibility': 'namespace' } });
  await expectPeers(t, ['192.168.0.1', '192.168.0.2']);
  await controller.stop();
  await t.patch('pods', 'p1/status', { status: { phase: 'Succeeded' } });
  controller = await env.startController();
  await expectPeers(t, ['192.168.0.2']);
  await t.delete('services', 'private');
  await expectPeers(t, []);
});

test("a pod's restricted ports are published, and another namespace's Service that names one is told", async () => {
  const [t, other] = [await env.tenant(), await env.tenant()];
  const expectClosed = (...ports) =>
    eventually(async () => {
      const entries = (await api.get(SLICES)).items.flatMap((slice) => slice.entries);
      const own = entries.filter(({ closed }) => closed?.namespace === t.name);
      expect(own.flatMap(({ closed }) => closed.ports.map(({ first }) => first))).toEqual(ports);
    });
  await Promise.all([peer(t, 1, '192.168.0.1'), peer(t, 2, '192.168.0.2', { labels: {} })]);
  await other.service('way-in', {
    type: 'NodePort',
    selector: null,
    annotations: { [NETWORK]: `${t.name}/net` },
  });
  await other.create('endpointslices', {
    metadata: { name: 'way-in', labels: { 'kubernetes.io/service-name': 'way-in' } },
    addressType: 'IPv4',
    ports: [{ name: 'http', port: 8080 }],
    endpoints: [{ addresses: ['192.168.0.1'] }],
  });

  await t.service('private', { annotations: { 'byway.dev/visibility': 'namespace' } });
  await expectClosed(8080);
  await eventually(async () =>
    expect(await other.warnings('way-in')).toContainEqual(
      expect.objectContaining({
        reason: 'BackendNotAllowed',
        message: expect.stringContaining('192.168.0.1'),
      }),
    ),
  );
  await t.service('public');
  await expectClosed();
  await t.delete('services', 'private');

  const from = (name) => [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } } }];
  const ingress = [
    { from: from('byway-gateways'), ports: [{ port: 81 }] },
    { from: [{ ipBlock: { cidr: '192.168.0.128/25' } }], ports: [{ port: 82 }] },
    { from: from('monitoring'), ports: [{ port: 83 }] },
    { ports: [{ port: 84 }] },
    { from: [{ namespaceSelector: {} }], ports: [{ port: 85 }] },
  ];
  await api.apply([policy('web', { app: 'web', network: 'net', ingress })], t.name);
  await expectClosed(81, 82, 85);
  await t.delete('pods', 'p1');
  await expectClosed();
});

test("peers follow their namespace's labels", async () => {
  const t = await env.tenant();
  await peer(t, 1, '192.168.0.1');
  const from = [{ namespaceSelector: { matchLabels: { team: t.name } } }];
  await api.apply([policy('team', { network: 'net', ingress: [{ from }] })], t.name);
  for (const [team, addresses] of [
    [t.name, ['192.168.0.1']],
    [null, []],
  ]) {
    await api.request('PATCH', `/api/v1/namespaces/${t.name}`, { metadata: { labels: { team } } });
    await expectPeers(t, addresses);
  }
});

test("a CRD that is there stays as it is, and policies say when Byway's own is missing", async () => {
  const path = `${DEFINITIONS}/multi-networkpolicies.k8s.cni.cncf.io`;
  const { metadata } = await api.request('PATCH', path, { spec: { names: { categories: ['all'] } } });
  await controller.stop();
  await api.kubectl(['delete', 'crd', 'peerslices.byway.dev']);
  await env.startController();

  const t = await env.tenant();
  await peer(t, 1, '192.168.0.1');
  await api.apply([policy('all', { network: 'net', ingress: [{ from: [{ podSelector: {} }] }] })], t.name);
  expect(await t.expectWarnings('all', 'PeersNotPublished')).toMatch(/conf\/crds/);
  expect((await api.get(path)).metadata.generation).toBe(metadata.generation);
});
