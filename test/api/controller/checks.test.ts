import { AgentReport } from '../../../src/model/api/agent-lease';
import { eventually } from '../../support/eventually';
import { NETWORK, PROXY_LABEL, startEnv } from './env';

const BYWAY = '/apis/byway.dev/v1alpha1';
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases';
const ATTACHMENTS = 'network-attachment-definitions';

let env, api, controller;
beforeAll(async () => {
  env = await startEnv();
  api = env.api;
  controller = await env.startController();
});
afterAll(() => env?.stop());

const it = (name, scenario) => test.concurrent(name, async () => scenario(await env.tenant()));
const own = (kind, metadata, spec) => ({ apiVersion: 'byway.dev/v1alpha1', kind, metadata, spec });
const on = (name, ...ips) => ({ links: [{ name, ips }] });
const asking = (name, ...ips) => ({
  ...on(name, ...ips),
  annotations: { 'k8s.v1.cni.cncf.io/networks': name },
});
const clusterWarning = (name) =>
  eventually(async () => {
    const path = `/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=${name}`;
    return (await api.get(path)).items.find(({ reason }) => /^Unknown/.test(reason)).message;
  });

describe('a backend', () => {
  const dual = { ipFamilyPolicy: 'RequireDualStack' };
  const [FIRST, SECOND] = [1, 2].map((n) => [`192.168.0.${n}`, `fd00::${n}`]);

  for (const [state, words] of [
    ['down', /is down. Restore it/],
    ['no-carrier', /has no carrier. Restore the link of node n1/],
    ['removed', /is gone/],
  ]) {
    it(`whose link is ${state} leaves, also with publishNotReadyAddresses, and returns with it`, async (t) => {
      await t.service('web', { ...dual, publishNotReadyAddresses: true });
      await Promise.all([t.pod(1), t.pod(2)]);
      await t.report(1, [{ state }]);
      await t.expectAddresses('web', SECOND);
      expect(await t.expectWarnings('web', 'PodsWithDeadLink')).toMatch(words);
      await t.report(1, [{ state: 'up', addresses: FIRST }]);
      await t.expectAddresses('web', [...FIRST, ...SECOND]);
    });
  }

  for (const [situation, links, uid, expected] of [
    ['it never had a kernel link', [{ state: 'none' }], undefined, FIRST],
    ['its link is bridged', [{ state: 'bridged', addresses: ['192.168.0.99'] }], undefined, FIRST],
    ['a guest may have taken all its addresses', [{ state: 'up', addresses: [] }], undefined, FIRST],
    ['its link on another network is dead', [{ state: 'down', attachment: 'x/y' }], undefined, FIRST],
    ["the report is a copy of another pod's", [{ state: 'down' }], 'other', FIRST],
    ['its link has lost one family', [{ state: 'up', addresses: [FIRST[0]] }], undefined, [FIRST[0]]],
    [
      'its address was changed',
      [{ state: 'up', addresses: ['192.168.0.99', FIRST[1]] }],
      undefined,
      [FIRST[1]],
    ],
  ]) {
    it(`is at ${expected.join(' and ')} if ${situation}`, async (t) => {
      await t.pod(1);
      await t.report(1, links, uid);
      await t.pod(2);
      await t.service('web', dual);
      await t.expectAddresses('web', [...expected, ...SECOND]);
    });
  }

  it('that is on the network twice moves to its live link', async (t) => {
    await t.service('web');
    await t.pod(1, {
      links: [1, 2].map((n) => ({ name: 'net', interface: `net${n}`, ips: [`192.168.${n}.1`] })),
    });
    await t.expectAddresses('web', ['192.168.1.1']);
    await t.report(1, [{ state: 'down' }, { interface: 'net2', state: 'up' }]);
    await t.expectAddresses('web', ['192.168.2.1']);
    await t.outlastGrace();
    await t.expectWarnings('web');
  });
});

describe('an address that two pods have', () => {
  it('is named to both, in either family, and the backend stays', async (t) => {
    await t.service('web');
    await t.pod(1);
    await t.pod(2, { labels: {}, ...on('net', '192.168.0.1/24') });
    await t.pod(3, { labels: {}, ...on('net', '192.168.0.3', 'FD00:0::1') });
    expect(await t.expectWarnings('p2', 'DuplicateAddress')).toContain(
      `${t.name}/p1 also has the address 192.168.0.1 `,
    );
    expect(await t.expectWarnings('p3', 'DuplicateAddress')).toContain(
      `${t.name}/p1 also has the address fd00::1 `,
    );
    const both = await t.expectWarnings('p1', 'DuplicateAddress', 'DuplicateAddress');
    for (const other of ['p2', 'p3']) expect(both).toContain(`${t.name}/${other}`);
    await t.expectAddresses('web', ['192.168.0.1']);
  });

  it('counts on two attachments only once a PodNetwork joins them', async (t) => {
    const other = await env.tenant();
    await Promise.all([t, other].map((each) => each.pod(1, asking('net', '192.168.0.1'))));
    await t.outlastGrace();
    await t.expectWarnings('p1');
    const attachments = [t, other].map(({ name }) => `${name}/net`);
    await api.request('POST', `${BYWAY}/podnetworks`, own('PodNetwork', { name: t.name }, { attachments }));
    expect(await t.expectWarnings('p1', 'DuplicateAddress')).toContain(
      `A pod of namespace ${other.name} on node n1 also has the address 192.168.0.1 `,
    );
    expect(await other.expectWarnings('p1', 'DuplicateAddress')).not.toContain(`${t.name}/p1`);
  });

  it('counts on two attachments once they have one master', async (t) => {
    const other = await env.tenant();
    const configure = (tenant, type, master) =>
      tenant.patch(ATTACHMENTS, 'net', { spec: { config: JSON.stringify({ type, master }) } });
    await Promise.all([configure(t, 'macvlan', 'one0'), configure(other, 'macvlan', 'two0')]);
    await Promise.all([t, other].map((each) => each.pod(1, asking('net', '192.168.0.1'))));
    await t.outlastGrace();
    await t.expectWarnings('p1');
    await configure(other, 'ipvlan', 'one0');
    for (const each of [t, other])
      expect(await each.expectWarnings('p1', 'DuplicateAddress')).toContain('192.168.0.1 ');
  });

  it("doesn't count for another namespace's pod until it can be on the network", async (t) => {
    const other = await env.tenant();
    const node = `agent-${t.name}`;
    const annotations = { [AgentReport.Isolation]: '[]' };
    await api.request('POST', LEASES, { metadata: { name: node, annotations } });
    await Promise.all([1, 2].map((n) => t.pod(n, asking('net', `192.168.0.${n}`))));
    await other.pod(1, on(`${t.name}/net`, '192.168.0.1'));
    await other.pod(2, { ...asking(`${t.name}/net`, '192.168.0.2'), spec: { nodeName: t.name } });
    await t.outlastGrace();
    for (const each of [t, other]) for (const name of ['p1', 'p2']) await each.expectWarnings(name);
    await other.report(1, [{ attachment: `${t.name}/net`, state: 'up', addresses: ['192.168.0.1'] }]);
    await api.request('DELETE', `${LEASES}/${node}`);
    for (const name of ['p1', 'p2']) await t.expectWarnings(name, 'DuplicateAddress');
  });

  it('counts if a pod added it by hand, unless all that have it did', async (t) => {
    for (const n of [1, 2, 3]) await t.pod(n, on('net', `192.168.0.${n}`));
    await t.report(2, [{ state: 'up', addresses: ['192.168.0.2', '192.168.0.100', '192.168.0.1'] }]);
    await t.report(3, [{ state: 'up', addresses: ['192.168.0.3', '192.168.0.100'] }]);
    await t.outlastGrace();
    for (const name of ['p1', 'p2'])
      expect(await t.expectWarnings(name, 'DuplicateAddress')).toContain('192.168.0.1 ');
    await t.expectWarnings('p3');
  });

  it("is no problem when it is handed on, or is a migrating virtual machine's", async (t) => {
    const machine = (uid) => ({ labels: { 'kubevirt.io/created-by': uid } });
    await t.pod(1, on('net', '192.168.1.1'));
    await t.delete('pods', 'p1', { gracePeriodSeconds: 600 });
    await t.pod(2, { phase: 'Succeeded', ...on('net', '192.168.1.1') });
    await t.pod(3, on('net', '192.168.1.1'));
    for (const n of [4, 5]) await t.pod(n, { ...machine('a'), ...on('net', '192.168.1.2') });
    for (const n of [6, 7]) await t.pod(n, { ...machine(`vm${n}`), ...on('net', '192.168.1.3') });
    await t.expectWarnings('p7', 'DuplicateAddress');
    await t.outlastGrace();
    for (const n of [1, 2, 3, 4, 5]) await t.expectWarnings(`p${n}`);
  });
});

describe('a key that has no effect is reported', () => {
  it("on a Service that hasn't opted in, a pod, an attachment and a claim", async (t) => {
    const annotations = { 'byway.dev/colour': 'red' };
    await t.create('services', { metadata: { name: 'plain', annotations }, spec: { ports: [{ port: 80 }] } });
    await t.pod(1, { annotations: { 'byway.dev/visibility': 'namespace' } });
    await t.attachment('typo', undefined, { annotations: { 'byway.dev/allowed-namespace': 'a' } });
    await t.attachment('glob', undefined, { annotations: { 'byway.dev/allowed-namespaces': 'a, team-*' } });
    await t.create(
      'loadbalancerclaims',
      own('LoadBalancerClaim', { name: 'c', annotations }, { className: 'no' }),
    );
    expect(await t.expectWarnings('plain', 'UnknownAnnotation')).toContain('"byway.dev/colour"');
    expect(await t.expectWarnings('p1', 'UnknownAnnotation')).toContain('on the Service');
    expect(await t.expectWarnings('typo', 'UnknownAnnotation')).toContain(
      'mean byway.dev/allowed-namespaces?',
    );
    expect(await t.expectWarnings('glob', 'InvalidAllowedNamespaces')).toContain('"team-*"');
    await t.expectWarnings('c', 'UnknownAnnotation', 'ClassNotFound');
  });

  it("in a pod's networks annotation, also if the pod can't start", async (t) => {
    const annotations = { 'k8s.v1.cni.cncf.io/networks': '[{"name": "net", "ip": "192.0.2.1"}]' };
    await t.pod(1, { annotations, started: false });
    expect(await t.expectWarnings('p1', 'UnknownNetworkKey')).toContain('did you mean "ips"?');
  });

  it("in Byway's entry in an attachment's config", async (t) => {
    await t.attachment(
      'entry',
      JSON.stringify({ plugins: [{ type: 'macvlan' }, { type: 'byway', netwrok: 'a/b' }] }),
    );
    expect(await t.expectWarnings('entry', 'UnknownConfigKey')).toContain('did you mean "network"');
  });

  it('on a namespace and on a class', async (t) => {
    await api.request('PATCH', `/api/v1/namespaces/${t.name}`, {
      metadata: { annotations: { 'byway.dev/dmz': 'true' } },
    });
    expect(await clusterWarning(t.name)).toContain('Replace it with the label byway.dev/dmz');
    const metadata = { name: `${t.name}-class`, labels: { 'byway.dev/default': 'true' } };
    await api.request(
      'POST',
      `${BYWAY}/loadbalancerclasses`,
      own('LoadBalancerClass', metadata, { network: 'a/b' }),
    );
    expect(await clusterWarning(metadata.name)).toContain('"byway.dev/default"');
  });
});

it("a class without Byway's prefix is reported once such a class exists", async (t) => {
  const ofClass = (loadBalancerClass) => ({ type: 'LoadBalancer', loadBalancerClass });
  const plain = { labels: { [PROXY_LABEL]: undefined }, annotations: { [NETWORK]: undefined } };
  await t.service('bare', ofClass('edge'));
  await t.service('plain', { ...ofClass('edge'), ...plain });
  await t.service('near', ofClass('byway.io/edge'));
  await t.service('theirs', ofClass('example.com/edge'));
  await t.service('metallb', { ...ofClass('metallb'), ...plain });
  await api.request(
    'POST',
    `${BYWAY}/loadbalancerclasses`,
    own('LoadBalancerClass', { name: 'edge' }, { network: 'a/b' }),
  );
  for (const name of ['bare', 'plain', 'near'])
    expect(await t.expectWarnings(name, 'InvalidLoadBalancerClass')).toContain(
      'loadBalancerClass: byway.dev/edge',
    );
  await t.outlastGrace();
  await Promise.all([t.expectWarnings('theirs'), t.expectWarnings('metallb')]);
  expect((await api.get(t.path('services', 'plain'))).metadata.annotations).toBeUndefined();
});

describe('an attachment and its Services are told', () => {
  for (const [config, words] of [
    ['{"type": "macvlan" "master": "data0"}', 'is not valid JSON'],
    ['{"master": "data0"}', 'neither "type" nor "plugins"'],
    ['{"cniVersion": "3.1", "type": "macvlan"}', 'cniVersion "3.1"'],
    ['{"type": "macvlan", "Type": "ipvlan"}', 'one key with two values'],
    ['{"type": "macvlan", "ipam": {"type": "byway", "subnet": "10.0.0.0/24"}}', 'Write "range"'],
  ]) {
    it(`of the config ${config}`, async (t) => {
      await t.service('before');
      await t.patch(ATTACHMENTS, 'net', { spec: { config } });
      expect(await t.expectWarnings('net', 'InvalidNetworkConfig')).toContain(words);
      await t.service('after');
      for (const name of ['before', 'after'])
        expect(await t.expectWarnings(name, 'InvalidNetworkConfig')).toContain(`${t.name}/net`);
    });
  }

  for (const [flaw, config] of [
    ['a trailing comma', '{"type": "macvlan",}'],
    ['a byte order mark', '\uFEFF{"type": "macvlan"}'],
  ]) {
    it(`of ${flaw}, which Multus refuses`, async (t) => {
      await t.service('web');
      await t.patch(ATTACHMENTS, 'net', { spec: { config } });
      for (const name of ['net', 'web'])
        expect(await t.expectWarnings(name, 'InvalidJSON')).toContain(
          "not valid JSON. Byway reads it, but Multus doesn't",
        );
    });
  }

  it("of ipvlan's mode l3s, on its Services alone", async (t) => {
    await t.service('web');
    await t.patch(ATTACHMENTS, 'net', {
      spec: { config: '{"plugins": [{"type": "ipvlan", "mode": "l3s"}]}' },
    });
    expect(await t.expectWarnings('web', 'UnsupportedLinkMode')).toContain("can't reach ClusterIPs");
    await t.expectWarnings('net');
  });

  it('of a master that no node has, and not of one that some lack or of an empty config', async (t) => {
    const report = (node, missing, leaseDurationSeconds = 600) =>
      api.request('POST', LEASES, {
        metadata: {
          name: `agent-${node}`,
          annotations: { [AgentReport.MissingParents]: JSON.stringify(missing) },
        },
        spec: { leaseDurationSeconds },
      });
    for (const master of ['dta0', 'data1'])
      await t.attachment(master, JSON.stringify({ type: 'macvlan', master }));
    await t.attachment('file', '');
    await t.service('web', { annotations: { [NETWORK]: 'dta0' } });
    await t.outlastGrace();
    await t.expectWarnings('dta0');

    await Promise.all([report('down', [], 1), report('unchecked', undefined), report('n1', ['dta0'])]);
    await report('n2', ['data1', 'dta0']);
    for (const name of ['dta0', 'web'])
      expect(await t.expectWarnings(name, 'ParentLinkNotFound')).toContain('no node has the link "dta0"');
    await t.outlastGrace();
    await Promise.all([t.expectWarnings('data1'), t.expectWarnings('file')]);
  });
});

describe('a Service is told that it is refused', () => {
  const ports = (count) =>
    Array.from({ length: count }, (_, index) => ({ name: `p${index}`, port: index + 1 }));
  const ranges = (count) =>
    Array.from({ length: count }, (_, index) => `10.${index >> 8}.${index & 255}.0/24`);
  const slice = (t, name, conditions) =>
    t.create('endpointslices', {
      metadata: { name, labels: { 'kubernetes.io/service-name': name.split('-')[0] } },
      addressType: 'IPv4',
      ports: ports(250),
      endpoints: ranges(1000).map((range) => ({ addresses: [range.replace('0/24', '1')], conditions })),
    });
  const manual = (t, name) => t.service(name, { selector: undefined, ports: ports(250) });

  it('past its own limits, unless it is headless', async (t) => {
    await t.service('headless', { clusterIP: 'None', ports: ports(4097) });
    await t.service('ports', { ports: ports(4097) });
    const annotations = { 'service.beta.kubernetes.io/load-balancer-source-ranges': ranges(1001).join(', ') };
    await t.service('ranges', { type: 'LoadBalancer', loadBalancerClass: 'example.com/lb', annotations });
    expect(await t.expectWarnings('ports', 'ServiceTooLarge')).toContain('4097 ports');
    expect(await t.expectWarnings('ranges', 'ServiceTooLarge')).toContain('1001 source ranges');
    await t.expectWarnings('headless');
  });

  it("past its namespace's, when an older Service grows", async (t) => {
    for (const name of ['a', 'b', 'c']) await manual(t, name);
    await Promise.all([slice(t, 'c-1'), slice(t, 'b-1'), slice(t, 'a-1', { ready: false, serving: false })]);
    await t.outlastGrace();
    await t.expectWarnings('c');
    await slice(t, 'a-2', { ready: false, serving: true });
    expect(await t.expectWarnings('c', 'NamespaceLimitExceeded')).toContain('750000 backends');
    await Promise.all([t.expectWarnings('a'), t.expectWarnings('b')]);
  });
});

test('the shipped RBAC refused nothing', () => {
  expect(controller.logs.filter(({ error }) => /is forbidden: User/.test(error))).toEqual([]);
});
