import { isDeepStrictEqual } from 'node:util';
import { eventually } from '../../support/eventually';
import { MANAGED_BY, NETWORK, PROXY_LABEL, SELECTOR, startEnv, STATUS } from './env';

const NETWORKS = 'k8s.v1.cni.cncf.io/networks';

let env, controller;
beforeAll(async () => {
  env = await startEnv();
  controller = await env.startController({ metricsServiceNames: true });
});
afterAll(() => env?.stop());

const it = (name, scenario) => test.concurrent(name, async () => scenario(await env.tenant()));
const annotate = (annotations) => ({ metadata: { annotations } });
const bySelector = (text) => ({ selector: undefined, annotations: { [SELECTOR]: text } });

it('the metrics count the Services without a backend, and on request name them', async (t) => {
  await Promise.all([
    t.service('web'),
    t.service('headless', { clusterIP: 'None', ports: [], ...bySelector('app=web') }),
    t.service('manual', { selector: undefined }),
    t.service('typo', { annotations: { [NETWORK]: 'nte' } }),
    t.pod(1, { ready: false }),
    t.foreignSlice('primary', 'web', 'endpointslice-controller.k8s.io'),
  ]);
  const untilSamples = (...expected) =>
    eventually(async () => {
      const lines = (await controller.metrics.render()).match(/^byway_services.*/gm);
      const own = lines.filter((line) => new RegExp(`"${t.name}["/]`).test(line));
      expect(own.sort()).toEqual(expected.sort());
    });
  const network = `${t.name}/net`;
  const total = `byway_services{network="${network}"} 3`;
  const without = (name, on = network) =>
    `byway_services_without_backends{network="${on}",namespace="${t.name}",service="${name}"} 1`;
  await untilSamples(total, without('web'), without('headless'), without('manual'), without('typo', ''));
  await Promise.all([
    t.setReady(1, true),
    t.foreignSlice('manual', 'manual', 'me'),
    t.delete('services', 'typo'),
  ]);
  await untilSamples(total, `byway_services_without_backends{network="${network}"} 0`);
});

describe('slices', () => {
  it('follow a pod from its start to its end, in one slice', async (t) => {
    await t.service('web');
    const [placeholder] = await t.expectAddresses('web', []);
    const expectConditions = (conditions) =>
      eventually(async () => expect(await t.slices('web')).toMatchObject([{ endpoints: [{ conditions }] }]));

    await t.pod(1, { ready: false });
    await expectConditions({ ready: false, serving: false, terminating: false });
    await t.setReady(1, true);
    await expectConditions({ ready: true, serving: true, terminating: false });
    await t.delete('pods', 'p1', { gracePeriodSeconds: 600 });
    await expectConditions({ ready: false, serving: true, terminating: true });
    await t.patch('pods', 'p1/status', { status: { phase: 'Succeeded' } });
    expect(await t.expectAddresses('web', [])).toMatchObject([
      { metadata: { uid: placeholder.metadata.uid }, ports: null },
    ]);
  });

  it('leave out a pod with a stale, garbled or unusable status, and no other', async (t) => {
    const net = `${t.name}/net`;
    await t.service('web');
    await Promise.all([
      t.pod(1, { status: '[{"name":' }),
      t.pod(2, {
        status: JSON.stringify([
          { default: true, ips: ['10.244.9.9'] },
          { name: net, ips: ['192.168.0.2'] },
        ]),
      }),
      t.pod(3, { links: [{ name: net, ips: ['127.0.0.1', '169.254.0.1', '0.0.0.0', '224.0.0.1'] }] }),
      t.pod(4, { started: false }),
      t.pod(5, { spec: { hostNetwork: true } }),
      t.pod(6, { links: [{ name: 'elsewhere/net', ips: ['192.168.0.6'] }] }),
    ]);
    await t.pod(7, { links: [{ name: net, ips: ['169.254.0.7', '192.168.0.7/24'] }] });
    await t.expectAddresses('web', ['192.168.0.7']);
  });

  it('hold a pod that is on the network twice once, and each network its own address', async (t) => {
    await t.attachment('other');
    await t.service('web', { ipFamilyPolicy: 'RequireDualStack' });
    await t.service('other', { annotations: { [NETWORK]: ` ${t.name}/other\n` } });
    const links = [
      { name: `${t.name}/other`, ips: ['172.16.0.1'] },
      { name: `${t.name}/net`, ips: ['192.168.0.1', '192.168.0.2'] },
      { name: `${t.name}/net`, ips: ['192.168.0.3', 'FD00:0:0::3'] },
    ];
    await t.pod(1, { links });
    await t.expectAddresses('web', ['192.168.0.1', 'fd00::3']);
    await t.expectAddresses('other', ['172.16.0.1']);
  });

  it("follow byway.dev/selector, pods' labels and late network-status", async (t) => {
    await t.service('web', bySelector('app=web,\n tier in (a, b)'));
    await t.pod(1, { labels: { app: 'web', tier: 'a' } });
    await t.pod(2, { labels: { app: 'web', tier: 'c' } });
    await t.pod(3, { labels: { app: 'web', tier: 'b' }, status: '' });
    await t.expectAddresses('web', ['192.168.0.1']);
    await t.patch('pods', 'p1', { metadata: { labels: { tier: null } } });
    await t.patch('pods', 'p3', annotate({ [STATUS]: '[{"name":"net","ips":["192.168.0.3"]}]' }));
    await t.expectAddresses('web', ['192.168.0.3']);
    await t.patch('services', 'web', annotate({ [SELECTOR]: 'tier notin (b)' }));
    await t.expectAddresses('web', ['192.168.0.1', '192.168.0.2']);
  });

  it('keep their pods, and take no more, while the selector is unreadable', async (t) => {
    await t.service('web', bySelector('app=web'));
    await Promise.all([t.pod(1), t.pod(2)]);
    await t.expectAddresses('web', ['192.168.0.1', '192.168.0.2']);
    await t.patch('services', 'web', annotate({ [SELECTOR]: 'app: web' }));
    expect(await t.expectWarnings('web', 'InvalidSelector')).toContain('"app: web"');
    await t.pod(3);
    await t.delete('pods', 'p2');
    await t.expectAddresses('web', ['192.168.0.1']);
  });

  it('follow a Node that comes, moves zone and goes', async (t) => {
    await t.service('web');
    await t.pod(1, { spec: { nodeName: t.name } });
    await t.pod(2);
    await t.expectAddresses('web', ['192.168.0.2']);
    await env.api.request('POST', '/api/v1/nodes', { metadata: { name: t.name } });
    await t.expectAddresses('web', ['192.168.0.1', '192.168.0.2']);
    await env.api.request('PATCH', `/api/v1/nodes/${t.name}`, {
      metadata: { labels: { 'topology.kubernetes.io/zone': 'north' } },
    });
    await eventually(async () => (await t.slices('web'))[0].endpoints.some(({ zone }) => zone === 'north'));
    await env.api.request('DELETE', `/api/v1/nodes/${t.name}`);
    await t.expectAddresses('web', ['192.168.0.2']);
  });

  it('are restored when edited or deleted', async (t) => {
    await t.service('web');
    await t.pod(1);
    const content = ({ metadata: { labels, ownerReferences }, ports, endpoints }) => ({
      labels,
      ownerReferences,
      ports,
      endpoints,
    });
    const [original] = await t.expectAddresses('web', ['192.168.0.1']);
    const { name } = original.metadata;
    const [endpoint] = original.endpoints;
    const restored = () =>
      eventually(async () => isDeepStrictEqual((await t.slices('web')).map(content), [content(original)]));
    for (const edit of [
      { endpoints: [{ ...endpoint, addresses: ['192.168.0.99'] }] },
      { endpoints: [endpoint, endpoint, { addresses: ['192.168.0.99'] }] },
      { endpoints: [{ ...endpoint, conditions: { ready: false } }] },
      { ports: [{ name: 'http', port: 1 }] },
      { metadata: { labels: { 'kubernetes.io/service-name': null } } },
      { metadata: { ownerReferences: null } },
    ]) {
      await t.patch('endpointslices', name, edit);
      await restored();
    }
    await t.delete('endpointslices', name);
    await restored();
    await t.patch('endpointslices', name, { metadata: { labels: { [MANAGED_BY]: 'someone' } } });
    await restored();
    expect(await t.slices('web', 'someone')).toHaveLength(1);
  });

  it("are replaced while another's finalizer holds one that we deleted", async (t) => {
    await t.service('web');
    const [{ metadata }] = await t.expectAddresses('web', []);
    await t.patch('endpointslices', metadata.name, { metadata: { finalizers: ['example.com/held'] } });
    await t.patch('services', 'web', { metadata: { labels: null } });
    await eventually(async () => (await t.slices('web'))[0].metadata.deletionTimestamp !== undefined);
    await t.patch('services', 'web', { metadata: { labels: { [PROXY_LABEL]: 'multus-proxy' } } });
    await t.pod(1);
    await t.expectAddresses('web', ['192.168.0.1']);
  });

  it("go with the label, the selector or the Service, and others' slices stay", async (t) => {
    const names = ['unlabelled', 'opted-out', 'manual', 'external', 'deleted'];
    await t.pod(1);
    for (const name of names) await t.service(name);
    const theirs = await t.foreignSlice('appliance', 'manual', 'admin');
    for (const name of names) await t.expectAddresses(name, ['192.168.0.1']);

    await t.patch('services', 'unlabelled', { metadata: { labels: null } });
    await t.patch('services', 'opted-out', { metadata: { labels: null, annotations: null } });
    await t.patch('services', 'manual', { spec: { selector: null } });
    await t.patch('services', 'external', { spec: { type: 'ExternalName', externalName: 'example.com' } });
    await t.delete('services', 'deleted');
    for (const name of names) await t.expectNoSlices(name);
    expect(await t.slices('manual', 'admin')).toMatchObject([{ metadata: theirs.metadata }]);
  });
});

describe('one Warning names cause and cure', () => {
  const cases = [
    [
      'NetworkNotFound',
      { annotations: { [NETWORK]: 'nte' } },
      {},
      /no NetworkAttachmentDefinition nte .* Create it/,
    ],
    ['InvalidNetworkName', { annotations: { [NETWORK]: 'a,b' } }, {}, /"a,b".* Name one/],
    ['MissingProxyLabel', { labels: { [PROXY_LABEL]: undefined } }, {}, /Add the label/],
    ['MissingNetworkAnnotation', { annotations: { [NETWORK]: undefined } }, {}, /Add the annotation/],
    ['ConflictingSelectors', { annotations: { [SELECTOR]: 'a=b' } }, {}, /Remove one/],
    ['InvalidVisibility', { annotations: { 'byway.dev/visibility': 'public' } }, {}, /"public".* Set it to/],
    [
      'UnsupportedField',
      { annotations: { 'service.kubernetes.io/topology-mode': 'Auto' } },
      {},
      /trafficDistribution/,
    ],
    ['PodsNotOnNetwork', {}, { links: [] }, /p1.* Add t\d+\/net to their annotation/],
    [
      'PodsNotOnNetwork',
      {},
      { links: [], annotations: { [NETWORKS]: 'net' } },
      /p1.* they ask for t\d+\/net, [^A]* Recreate them/,
    ],
    [
      'PodsNotOnNetwork',
      {},
      { links: [], annotations: { [NETWORKS]: '[net]' } },
      /p1.* can't read annotation .* Correct/,
    ],
    ['PodsNotOnNetwork', {}, { spec: { hostNetwork: true } }, /p1.* without hostNetwork/],
    [
      'UnknownAnnotation',
      { annotations: { 'byway.dev/visiblity': 'namespace' } },
      {},
      /"byway.dev\/visiblity".*did you mean byway.dev\/visibility.* only the Service's own namespace/,
    ],
    [
      'UnknownLabel',
      { labels: { 'byway.dev/claim': 'shop' } },
      {},
      /Replace it with the annotation byway.dev\/claim/,
    ],
    ['PodsWithoutAddress', {}, { links: [{ name: 'net' }] }, /p1.* IPAM/],
    ['InvalidNetworkStatus', {}, { status: '{' }, /p1.* not JSON/],
    [
      'FamilyNotOnNetwork',
      { ipFamilyPolicy: 'RequireDualStack' },
      { links: [{ name: 'net', ips: ['192.168.0.1'] }] },
      /no IPv6 backends/,
    ],
  ];
  for (const [reason, service, pod, message] of cases) {
    it(reason, async (t) => {
      await t.service('web', service);
      await t.pod(1, pod);
      expect(await t.expectWarnings('web', reason)).toMatch(message);
      await t.pod(2, pod);
      await t.patch('services', 'web', { metadata: { labels: { touched: 'yes' } } });
      await t.outlastGrace();
      expect(await t.warnings('web')).toMatchObject([{ reason, count: 1 }]);
    });
  }

  it("LeftoverEndpoints, once a headless Service's selector has moved to the annotation", async (t) => {
    await t.foreignSlice('web-abcde', 'web', 'endpointslice-controller.k8s.io');
    await t.service('web', { clusterIP: 'None', ...bySelector('app=web') });
    expect(await t.expectWarnings('web', 'LeftoverEndpoints')).toContain(
      'endpoints/web endpointslice/web-abcde',
    );
  });

  it('SlicesRefused, and the slices follow once the quota is lifted', async (t) => {
    const hard = { 'count/endpointslices.discovery.k8s.io': '0' };
    await t.create('resourcequotas', { metadata: { name: 'none' }, spec: { hard } });
    await t.patch('resourcequotas', 'none/status', { status: { hard, used: hard } });
    await t.service('web');
    expect(await t.expectWarnings('web', 'SlicesRefused')).toContain('quota');
    await t.delete('resourcequotas', 'none');
    await t.expectAddresses('web', []);
  });
});

describe('no Warning', () => {
  it('when the Service comes before its attachment, and the pod before its network-status', async (t) => {
    await t.service('web', { annotations: { [NETWORK]: 'late' } });
    await Promise.all([t.attachment('late'), t.pod(1, { status: '' })]);
    await t.patch('pods', 'p1', annotate({ [STATUS]: '[{"name":"late","ips":["192.168.0.1"]}]' }));
    await t.pod(2, { status: '', started: false });
    await t.outlastGrace();
    await t.expectWarnings('web');
  });

  it('for a headless Service with a spare family, or a Service that is none of ours', async (t) => {
    await t.service('web', { clusterIP: 'None', ...bySelector('app=web') });
    await t.create('services', {
      metadata: { name: 'plain' },
      spec: { selector: { app: 'web' }, ports: [{ port: 80 }] },
    });
    await t.pod(1, { links: [{ name: 'net', ips: ['192.168.0.1'] }] });
    await t.outlastGrace();
    await Promise.all([t.expectWarnings('web'), t.expectWarnings('plain'), t.expectNoSlices('plain')]);
  });
});

test('the shipped RBAC refused nothing', () => {
  expect(controller.logs.filter(({ error }) => /is forbidden: User/.test(error))).toEqual([]);
});
