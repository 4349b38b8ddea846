/** What `status`, `explain` and the metrics show of Byway's IPAM. The test writes PodAddresses as agents would. */
import { eventually } from '../../support/eventually';
import { BYWAY, createFixture } from '../balancers/fixture';
import { NETWORKS, startCliEnv } from './env';

const SINCE = '2026-01-02T03:04:05Z';
const ORDINAL = { kind: 'StatefulSet', namespace: 'shop', name: 'db', ordinal: 0, interface: 'net1' };
const line = (pattern) => expect.stringMatching(pattern);
const config = (ipam) => JSON.stringify({ type: 'macvlan', ipam: { type: 'byway', ...ipam } });
const holder = (pod, node = 'n1') => ({
  node,
  namespace: 'shop',
  pod,
  uid: pod,
  interface: 'net1',
  since: SINCE,
});
const record = (name, spec) =>
  env.api.request('POST', `${BYWAY}/podaddresses`, {
    apiVersion: 'byway.dev/v1alpha1',
    kind: 'PodAddress',
    metadata: { name },
    spec: { address: 'unread', ...spec },
  });
const on = (name, ...ips) => ({ links: [{ name: `shop/${name}`, interface: 'net1', ips }] });
const waitingFor = (networks) => ({ started: false, annotations: { [NETWORKS]: networks } });
const sentences = (problems) => problems.map(({ reason, cause, cure }) => `${reason}: ${cause}. ${cure}`);
const summaries = async (...args) =>
  (await env.report(['explain', ...args])).findings.map(({ kind, summary }) => `${kind}: ${summary}`);

let env, shop, other, balancing, tenant;
beforeAll(async () => {
  env = await startCliEnv();
  [shop, other] = [await env.tenant({}, 'shop'), await env.tenant({}, 'other')];
  const data = {
    range: '192.0.2.0/28',
    gateway: '192.0.2.1',
    exclude: ['192.0.2.8/30'],
    ipRanges: [{ range: '2001:db8:ffff::/64' }],
  };
  const template = { metadata: { labels: { a: 'b' } }, spec: { containers: [{ name: 'c', image: 'none' }] } };
  await Promise.all([
    shop.attachment('data', config(data)),
    other.attachment('data', config(data)),
    other.attachment('blue', config({ range: '192.0.2.0/24', network_name: 'blue' })),
    shop.attachment('tiny', config({ range: '198.51.100.0/30' })),
    shop.attachment('old', config({ type: 'whereabouts', range: '203.0.113.0/24' })),
    shop.service('web', { clusterIP: '10.96.0.77' }),
    env.api.request('POST', '/apis/apps/v1/namespaces/shop/statefulsets', {
      metadata: { name: 'db' },
      spec: { replicas: 1, selector: { matchLabels: { a: 'b' } }, template },
    }),
  ]);
  await Promise.all([
    record('192.0.2.2', { holders: [holder('p1')] }),
    record('2001-db8-ffff--2', { holders: [holder('p1')] }),
    record('192.0.2.3', { holders: [holder('deleted', 'n2')] }),
    record('198.51.100.1', { holders: [holder('p2', 'n2')] }),
    record('198.51.100.2', { reservedFor: ORDINAL }),
  ]);
  await Promise.all([
    shop.pod(1, on('data', '192.0.2.2', '2001:db8:ffff::2')),
    shop.pod(2, { ...on('tiny', '198.51.100.1'), spec: { nodeName: 'n2' } }),
    shop.pod(3, on('old', '203.0.113.7')),
  ]);
  balancing = await createFixture(env);
  await balancing.bound('vip', { addresses: [balancing.v4(50)] });
  tenant = await env.reader('shop', ['services', 'pods', 'endpointslices', 'network-attachment-definitions']);
});
afterAll(() => env?.stop());

test("the controller's gauges count each range once", () =>
  eventually(async () => {
    const lines = (await env.controller.metrics.render()).match(/^byway_range.*/gm);
    const tiny = '{range="198.51.100.0/30",network_name="",attachment="shop/tiny"}';
    expect(lines).toHaveLength(3 * 4);
    expect(lines).toEqual(
      expect.arrayContaining([
        `byway_range_addresses_used${tiny} 1`,
        `byway_range_addresses_reserved${tiny} 1`,
        `byway_range_addresses_free${tiny} 0`,
        'byway_range_addresses_free{range="192.0.2.2-192.0.2.14/28",network_name="",attachment="other/data"} 7',
        'byway_range_addresses_free{range="192.0.2.0/24",network_name="blue",attachment="other/blue"} 254',
      ]),
    );
  }));

describe('status', () => {
  const problems = async (...args) =>
    sentences((await env.report(['status', '-n', 'shop', ...args])).problems);

  test("has the namespace's ranges, and warns of a full one", async () => {
    const { code, stdout } = await env.byway(['status', '-n', 'shop']);
    expect(stdout).toContain(`
RANGE                     NETWORK-NAME   ATTACHMENTS            USED   RESERVED   FREE                   STATUS
192.0.2.2-192.0.2.14/28   -              other/data,shop/data   2      0          7                      Ready
2001:db8:ffff::/64        -              other/data,shop/data   1      0          18446744073709551614   Ready
198.51.100.0/30           -              shop/tiny              1      1          0                      Full

`);
    expect(stdout).toContain(
      '! RangeFull: No new pod can start on shop/tiny, as the range 198.51.100.0/30 is full, with 1 in use, and 1 reserved',
    );
    expect(code).toBe(0);
    expect((await env.report(['status', '-A'])).ranges[0]).toEqual({
      ...{ range: '192.0.2.0/24', networkName: 'blue', attachments: ['other/blue'] },
      ...{ size: '254', used: '0', reserved: '0', free: '254', state: 'Ready' },
    });
  });

  test('gives a tenant the ranges without their use, and says so', async () => {
    const { code, ranges, hidden } = await env.report(['status', '-n', 'shop'], tenant);
    expect(ranges.at(-1)).toEqual({
      range: '198.51.100.0/30',
      attachments: ['shop/tiny'],
      size: '2',
      state: 'Unknown',
    });
    expect([code, hidden]).toEqual([0, expect.arrayContaining(['PodAddresses'])]);
  });

  test("names the addresses of deleted pods on a silent node, and not its running pods'", async () => {
    await env.agent('n2', { down: true });
    const stranded = line(
      /^AddressesNotReleased: .* hold 192\.0\.2\.3 \(shop\/deleted\), as no agent on n2.*really off.*delete node n2.*out-of-service/,
    );
    expect(await problems()).toEqual([line(/^AgentDown/), line(/^RangeFull/), stranded]);
    expect(sentences((await env.report(['explain', '192.0.2.3'])).problems)).toEqual([stranded]);
    await env.agent('n2');
  });

  test('names a node without the executable, where explain finds why a pod waits', async () => {
    await Promise.all([env.agent('n1', { 'no-binary': 'true' }), shop.pod(4, waitingFor('data'))]);
    expect(await problems()).toContainEqual(line(/^IPAMPluginMissing: .* on n1, where .*--placement/));
    expect((await env.report(['explain', 'pod/shop/p4'])).failure.reason).toBe('IPAMPluginMissing');
    await env.agent('n1');
  });

  test('warns of ranges that overlap under two names only within one PodNetwork', async () => {
    const overlaps = async () => (await problems('-A')).filter((text) => text.startsWith('RangesOverlap'));
    expect(await overlaps()).toEqual([]);
    await balancing.create('PodNetwork', 'joined', { attachments: ['other/blue', 'other/data'] });
    expect(await overlaps()).toEqual([
      line(/on joined .*of network blue \(other\/blue\) and the range 192.*\(other\/data\)/),
    ]);
    await env.api.request('DELETE', balancing.path('PodNetwork', 'joined'));
  });
});

test("a load balancer's address is free in no range that overlaps its pool", async () => {
  const address = balancing.v4(50);
  await other.attachment(
    'pooled',
    config({ range: `${balancing.v4(0)}/24`, range_start: address, range_end: address }),
  );
  await other.pod(1, waitingFor(JSON.stringify([{ name: 'pooled', ips: [address] }])));
  const [{ ranges }, { steps }, found] = await Promise.all([
    env.report(['status', '-n', 'other']),
    env.report(['explain', 'pod/other/p1']),
    summaries(address),
  ]);
  expect(ranges.at(-1)).toMatchObject({
    attachments: ['other/pooled'],
    reserved: '1',
    free: '0',
    state: 'Full',
  });
  expect(sentences(steps[0].problems)).toEqual([line(/^AddressTaken: .*load balancer/), line(/^RangeFull/)]);
  expect(found).toEqual([line(/^balancer/)]);
  await eventually(async () =>
    expect(await env.controller.metrics.render()).toMatch(/^byway_range_addresses_free.*other\/pooled"} 0$/m),
  );
  await env.api.request('DELETE', other.path('pods', 'p1'), { gracePeriodSeconds: 0 });
  await env.api.request('DELETE', other.path('network-attachment-definitions', 'pooled'));
});

describe('explain, for an address,', () => {
  test('names its holder, and what it is on each other network', async () => {
    expect(await env.byway(['explain', '192.0.2.2/28'])).toEqual({
      code: 0,
      stderr: '',
      stdout: `Address 192.0.2.2

Held by pod shop/p1 on node n1
├─ interface net1, since ${SINCE}
├─ range 192.0.2.2-192.0.2.14/28
├─ attachments other/data and shop/data
└─ PodAddress 192.0.2.2

Free in a range of Byway's IPAM
├─ range 192.0.2.0/24
├─ network_name blue
└─ attachment other/blue

Not checked: nodes, and machines outside the cluster.
`,
    });
  });

  test.each([
    ['2001:DB8:FFFF:0:0::2', [/^held: .*shop\/p1/]],
    ['podaddress/192.0.2.2', [/^held/]],
    ['podaddress/192.0.2.2.blue', [/^free/]],
    ['198.51.100.2', [/^reserved: Reserved for ordinal 0 of StatefulSet shop\/db/]],
    ['192.0.2.1', [/^free/, /^router/]],
    ['192.0.2.9', [/^free/, /^excluded/]],
    ['203.0.113.7', [/^pod: Used by pod shop\/p3, from the IPAM plugin whereabouts/]],
    ['203.0.113.8', [/^in-range: .* whereabouts/]],
    ['10.244.0.3', [/^pod: .*shop\/p3, on the primary network/]],
    ['10.96.0.77', [/^cluster-ip: .*shop\/web/]],
    ['172.20.1.50', [/^balancer: Held by the load balancer t1-1/]],
    ['172.20.1.51', [/^pool: In the pool t1-main, and given to no/]],
    ['172.21.0.1', []],
  ])('says what %s is', async (text, expected) => expect(await summaries(text)).toEqual(expected.map(line)));

  test("doesn't call it free for a tenant who can't know", async () => {
    const ask = (address) => env.report(['explain', address, '-n', 'shop'], tenant);
    expect(await ask('192.0.2.3')).toMatchObject({
      findings: [{ kind: 'in-range' }],
      unchecked: [
        line(/^PodAddresses, other namespaces' pods, .* as you may not list them$/),
        line(/^nodes/),
      ],
    });
    expect((await ask('192.0.2.2')).findings).toMatchObject([{ kind: 'pod', pod: 'shop/p1' }]);
  });
});

describe('explain, for a pod,', () => {
  const step = async (pod, name, kubeconfig = undefined) =>
    (await env.report(['explain', `pod/shop/${pod}`], kubeconfig)).steps.find((each) => each.name === name);

  test('shows that its addresses are recorded to it, if the user may know', async () => {
    expect(await step('p1', 'IPAM')).toMatchObject({
      verdict: 'ok',
      summary: '192.0.2.2 and 2001:db8:ffff::2 are recorded to it',
    });
    expect(await step('p1', 'IPAM', tenant)).toMatchObject({ verdict: 'unknown' });
    expect(await step('p3', 'IPAM')).toBeUndefined();
  });

  test('says why it gets no address', async () => {
    await Promise.all([
      shop.attachment('typo', config({ range: '10.9.0.0/24', exlude: [] })),
      shop.pod(5, waitingFor('tiny')),
      shop.pod(6, waitingFor('typo')),
      shop.pod(7, waitingFor('[{"name": "data", "ips": ["192.0.2.2/28"]}]')),
    ]);
    const steps = await Promise.all(['p5', 'p6', 'p7'].map((pod) => step(pod, 'Networks')));
    expect(steps.map(({ verdict, problems }) => [verdict, ...sentences(problems)])).toEqual([
      ['failed', line(/^RangeFull: .*198\.51\.100\.0\/30/)],
      [
        'failed',
        line(/^InvalidNetworkConfig: .*range "10.9.0.0\/24": "exlude" is an unknown key. Write "exclude"/),
      ],
      ['failed', line(/^AddressTaken: .*192\.0\.2\.2, which is held by pod shop\/p1/)],
    ]);
  });

  test("doesn't blame a full range that keeps an address for it", async () => {
    const owner = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db', uid: 'db', controller: true };
    await shop.create('pods', {
      metadata: { name: 'db-0', annotations: { [NETWORKS]: 'tiny' }, ownerReferences: [owner] },
      spec: { nodeName: 'n1', containers: [{ name: 'c', image: 'none' }] },
    });
    expect((await step('db-0', 'Networks')).problems).toMatchObject([{ reason: 'ClientNotRunning' }]);
  });

  test('finds an address that is recorded to no pod, or to another', async () => {
    await env.controller.stop();
    await Promise.all([shop.pod(8, on('data', '192.0.2.4')), shop.pod(9, on('data', '192.0.2.2'))]);
    expect(await step('p8', 'IPAM')).toMatchObject({
      verdict: 'warning',
      problems: [{ reason: 'AddressNotRecorded' }],
    });
    expect(await summaries('podaddress/192.0.2.4')).toEqual([line(/^pod: .*shop\/p8, and not recorded/)]);
    expect(await step('p9', 'IPAM')).toMatchObject({
      verdict: 'failed',
      problems: [{ cause: line(/held by pod shop\/p1/) }],
    });
    expect(await env.report(['explain', '192.0.2.2'])).toMatchObject({
      code: 2,
      problems: [{ reason: 'DuplicateAddress', cure: line(/"type": "byway"/) }],
    });
  });
});

test("completion offers the PodAddresses' names", async () => {
  const offered = async (...words) =>
    (await env.byway(['__complete', 'explain', ...words])).stdout.split('\n');
  expect(
    await Promise.all([offered('198.'), offered('address/2'), offered('podaddress', '192.0.2.3')]),
  ).toEqual([
    ['198.51.100.1', '198.51.100.2', ':4', ''],
    ['address/2001-db8-ffff--2', ':4', ''],
    ['192.0.2.3', ':4', ''],
  ]);
});

test("under Multus, the IPAM's attachments and pods stand in the way of an uninstall", async () => {
  const { uid } = (await env.api.get(shop.path('pods', 'p8'))).metadata;
  const adopted = (await env.api.get(shop.path('pods', 'p3'))).metadata.uid;
  await Promise.all([
    ...['n1', 'n2'].map((node) => env.agent(node, { placement: 'none', multus: 'thick' })),
    record('192.0.2.4', { holders: [{ ...holder('p8'), uid }] }),
    record('203.0.113.7', { holders: [{ ...holder('p3'), uid: adopted, adopted: true }] }),
  ]);
  const { code, stdout } = await env.byway(['uninstall', '--cluster', '--dry-run']);
  expect(stdout).toContain("1 pod still depends on Byway:\n  shop/p8: it has an address from Byway's IPAM\n");
  expect(stdout).toContain(
    'plugin:\n  other/blue\n  other/data\n  shop/data\n  shop/tiny\n  shop/typo\nDelete them',
  );
  expect(code).toBe(2);
});

test('without the CRD, as after an upgrade with Helm alone, status and explain say what to apply', async () => {
  await env.api.kubectl(['delete', 'crd', 'podaddresses.byway.dev']);
  await eventually(async () =>
    expect(sentences((await env.report(['status', '-n', 'shop'])).problems)).toContainEqual(
      line(/^PodAddressCRDMissing: .*shop\/data.*-f conf\/crds/),
    ),
  );
  expect((await env.report(['explain', 'pod/shop/p5'])).failure.reason).toBe('PodAddressCRDMissing');
  expect(sentences((await env.report(['status', '-n', 't1'])).problems)).not.toContainEqual(
    line(/^PodAddress/),
  );
});
