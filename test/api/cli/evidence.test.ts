/** What `explain` and `status` make of agents' reports. The test writes those, as it does the agents' Leases. */
import { eventually } from '../../support/eventually';
import { Nodes } from '../balancers/nodes';
import { GATEWAYS, createFixture } from '../balancers/fixture';
import { LEASES, NETWORKS, startCliEnv } from './env';

const BOTH = ['192.168.0.1', '192.168.0.2'];
const FROM = ['--from', 'p9'];
const NEVER_SEEN = ['Listeners', 'Underlay', 'Firewalls', 'Changes'];

let env;
beforeAll(async () => (env = await startCliEnv()));
afterAll(() => env?.stop());

const explain = (t, args = FROM, kubeconfig = undefined) =>
  env.report(['explain', `${t.name}/web`, ...args], kubeconfig);
const text = async (t, args = FROM) => (await env.byway(['explain', `${t.name}/web`, ...args])).stdout;
const status = (t) => env.report(['status', '-n', t.name]);
const say = ({ severity, reason, cause, cure }) => `${severity} ${reason}: ${cause}. ${cure}`;
const problemsOf = ({ steps }) => steps.flatMap(({ problems }) => problems.map(say));
const unknownIn = ({ steps }) => steps.filter(({ verdict }) => verdict === 'unknown').map(({ name }) => name);
const line = (pattern) => expect.stringMatching(pattern);

async function shop(...options) {
  const t = await env.shop(...options);
  await t.expectAddresses('web', BOTH);
  return t;
}

/** A Service whose own slice goes on naming p1, whatever becomes of its link. */
async function shopWithOwnSlice() {
  const t = await env.shop({ selector: null });
  await t.foreignSlice('mine', 'web', 'me');
  const endpoints = [{ addresses: ['192.168.0.1'] }];
  await t.patch('endpointslices', 'mine', { ports: [{ name: 'http', port: 8080 }], endpoints });
  return t;
}

test.concurrent.each([
  ['is down', { state: 'down' }, 'Client link', /LinkDown: The interface net1 of t\d+\/p9, .* is down/],
  ['has no carrier', { state: 'no-carrier' }, 'Client link', /LinkDown: .*no carrier.*"ip link" on n1/],
  [
    'has lost its address',
    { addresses: [] },
    'Client link',
    /AddressNotOnLink: .*192.168.0.9, but .* no address/,
  ],
  ['is bridged', { state: 'bridged', addresses: [] }, 'Client link', /ClientWithoutLink/],
  ['is not known', { state: 'none', interface: '', addresses: [] }, 'Client link', /LinkUnknown/],
  ['carries nothing', { carries: [] }, 'Rules', /NotProgrammed: .*no IPv4 connection by net1/],
  ['is on another network', { attachment: 'other/net' }, 'Rules', /NotProgrammed: .*no link on t\d+\/net/],
  ["can't be programmed", { problem: 'no space left' }, 'Rules', /NotProgrammed: .*no space left/],
])('it fails for a client whose link %s', async (_, link, step, words) => {
  const t = await shop();
  await env.observe(t, 9, link);
  const { code, failure } = await explain(t);
  expect([code, failure.step, say(failure)]).toEqual([2, step, line(words)]);
});

test.concurrent('it fails for a client that is routed by the link of another network', async () => {
  const t = await shop();
  const links = [
    { name: `${t.name}/mgmt`, interface: 'net1', ips: ['198.51.100.8'] },
    { name: `${t.name}/net`, interface: 'net2', ips: ['192.168.0.8'] },
  ];
  await t.pod(8, { labels: {}, links });
  await env.observe(t, 8, { addresses: ['198.51.100.8'] });
  expect(say((await explain(t, ['--from', 'p8'])).failure)).toMatch(/WrongLink: .*by net1, .* on t\d+\/mgmt/);
});

test.concurrent.each([
  ['is dead', { state: 'removed', addresses: [] }, 'LinkDown'],
  ['has another address', { addresses: ['192.168.0.77'] }, 'AddressNotOnLink'],
])(
  'a published backend whose link %s fails the path, and is not Ready in status',
  async (_, link, reason) => {
    const t = await shopWithOwnSlice();
    await env.observe(t, 1, link);
    expect(await explain(t)).toMatchObject({ code: 2, failure: { step: 'Backend links', reason } });
    expect(await status(t)).toMatchObject({ code: 0, services: [{ state: reason, works: false }] });
  },
);

test.concurrent.each([
  ['no client', async () => [], /the client's link and rules, as none was named with --from/],
  [
    'a client without a report',
    async (t) =>
      t.patch('pods', 'p9', { metadata: { annotations: { 'byway.dev/pod-status': '{' } } }).then(() => FROM),
    /the client's rules, as the agent on n1 has written no report/,
  ],
  [
    'a backend without a kernel link',
    async (t) => env.observe(t, 1, { state: 'none', addresses: [] }).then(() => FROM),
    /the link of p1, as the link is not driven by the kernel/,
  ],
  [
    'a backend that is no pod',
    async (t) =>
      t.patch('endpointslices', 'mine', { endpoints: [{ addresses: ['203.0.113.9'] }] }).then(() => FROM),
    /the link of 203.0.113.9, as no pod/,
  ],
])('with %s the path is unconfirmed', async (_, arrange, words) => {
  const t = await shopWithOwnSlice();
  const args = await arrange(t);
  expect(await explain(t, args)).toMatchObject({ code: 0, works: true, confirmed: false });
  const output = await text(t, args);
  expect(output).toMatch(words);
  expect(output).toMatch(/\nNo step fails, but the path is unconfirmed.*\nNot checked: .*\n$/);
  expect(output).not.toContain('in order');
});

test.concurrent('a readiness probe on the target port is evidence of a listener', async () => {
  const ports = [{ name: 'http', containerPort: 8080 }];
  const probed = (tcpSocket) => ({
    spec: { containers: [{ name: 'c', image: 'none', ports, readinessProbe: { tcpSocket } }] },
  });
  for (const [probe, what] of [
    [{ port: 'http' }, 'whether the backends listen at their secondary addresses too'],
    [{ port: 8081 }, 'whether the backends listen on 8080/TCP'],
    [{ port: 8080, host: '192.0.2.1' }, 'whether the backends listen on 8080/TCP'],
  ]) {
    const report = await explain(await shop({}, probed(probe)));
    expect([report.confirmed, unknownIn(report), report.unchecked[0]]).toEqual([true, NEVER_SEEN, what]);
  }
});

test.concurrent("a tenant who can't read the Leases gets the last report as a warning", async () => {
  const t = await shop();
  await env.observe(t, 9, { state: 'down' });
  const tenant = await env.reader(t.name, ['services', 'pods', 'endpointslices']);
  const report = await eventually(() => explain(t, FROM, tenant));
  expect(report).toMatchObject({ code: 0, confirmed: false });
  expect(problemsOf(report)).toContainEqual(line(/^warning LinkDown: .*by the agent's last report/));
  expect(unknownIn(report)).toEqual(expect.arrayContaining(['Backend links', 'Rules', 'Agent']));
});

test.concurrent('an address that is given twice breaks the Service, also across namespaces', async () => {
  const t = await shop();
  const other = await env.tenant();
  const links = [{ name: `${t.name}/net`, ips: ['192.168.0.2'] }];
  const annotations = { [NETWORKS]: `${t.name}/net` };
  await other.pod(7, { links });
  expect(problemsOf(await explain(t))).toEqual([]);
  await other.patch('pods', 'p7', { metadata: { annotations } });
  const { code, failure } = await explain(t);
  expect([code, say(failure)]).toEqual([
    2,
    line(`DuplicateAddress: .*/p2 .*${other.name}/p7 also has .*192.168.0.2 `),
  ]);
  expect(await status(t)).toMatchObject({
    services: [{ state: 'DuplicateAddress' }],
    problems: [{ reason: 'DuplicateAddress' }],
  });
  await other.delete('pods', 'p7');
  await other.pod(7, { annotations, links: [{ name: `${t.name}/net`, ips: ['192.168.0.9'] }] });
  expect(say((await explain(t)).failure)).toMatch(/DuplicateAddress: .*\/p9 .*192.168.0.9 /);
});

test.concurrent('a dead backend that was taken out is a warning, and the last one an error', async () => {
  const t = await shop();
  await env.observe(t, 2, { state: 'no-carrier' });
  await t.expectAddresses('web', ['192.168.0.1']);
  const report = await explain(t);
  expect([report.code, ...problemsOf(report)]).toEqual([
    0,
    line(/^warning LinkDown: .*p2.* no carrier, so the pod is no backend/),
  ]);
  await env.observe(t, 1, { state: 'down' });
  expect(await explain(t)).toMatchObject({ code: 2, failure: { step: 'Pods', reason: 'LinkDown' } });
});

test.concurrent('published primary addresses get both cures, and leave the Service Ready', async () => {
  const t = await shop();
  await t.foreignSlice('primary', 'web', 'endpointslice-controller.k8s.io');
  expect(problemsOf(await explain(t))).toEqual([
    line(/^warning PrimaryAddressesPublished: .*MutatingAdmissionPolicy.*byway.dev\/selector/),
  ]);
  const { stdout } = await env.byway(['status', '-n', t.name]);
  expect(stdout).toMatch(
    /\nweb .* Ready\n[^]*! Kubernetes also publishes the primary addresses of t\d+\/web/,
  );
});

test.concurrent('a Service past a limit is refused, in a few lines', async () => {
  const ports = Array.from({ length: 4097 }, (_, index) => ({ name: `p${index}`, port: index + 1 }));
  const t = await env.shop({ ports });
  const output = await text(t);
  expect(output).toMatch(/:1\/TCP \(p0\) ✗ refused\n[^]*4097 ports[^]*"Service": ServiceTooLarge.\n$/);
  expect(output.length).toBeLessThan(3000);
  expect((await status(t)).services).toMatchObject([{ state: 'ServiceTooLarge' }]);
});

const annotate = (plural, name, annotations) => (t) => t.patch(plural, name, { metadata: { annotations } });
const configure = (config) => (t) => t.patch('network-attachment-definitions', 'net', { spec: { config } });

test.concurrent('an address is given twice on two attachments with one master', async () => {
  const [t, other] = await Promise.all([shop(), env.tenant()]);
  await Promise.all([t, other].map(configure('{"type": "macvlan", "master": "shared0"}')));
  await other.pod(2, { annotations: { [NETWORKS]: 'net' } });
  expect(say((await explain(t)).failure)).toMatch(
    new RegExp(`DuplicateAddress: .*${other.name}/p2 also has`),
  );
});

test.concurrent.each([
  [3000, 3],
  [100, 1000],
  [1, 5000],
])('both commands follow %d ports to %d endpoints', async (portCount, endpointCount) => {
  const ports = Array.from({ length: portCount }, (_, index) => ({ name: `p${index}`, port: index + 1 }));
  const t = await env.shop({ selector: null, ports });
  const endpoints = Array.from({ length: endpointCount }, (_, n) => ({
    addresses: [`172.16.${n >> 8}.${n & 255}`],
  }));
  for (let start = 0; start < endpointCount; start += 1000) {
    await t.foreignSlice(`s${start}`, 'web', 'me');
    await t.patch('endpointslices', `s${start}`, { ports, endpoints: endpoints.slice(start, start + 1000) });
  }
  expect(await text(t)).toMatch(new RegExp(`✓ Route +to ${endpointCount} backends\n`));
  expect((await status(t)).services).toMatchObject([{ readyBackends: endpointCount }]);
});

test.concurrent.each([
  [
    'a misspelt key of the Service',
    annotate('services', 'web', { 'byway.dev/visiblity': 'cluster' }),
    /UnknownAnnotation: .*visiblity/,
  ],
  [
    'an unknown key of a backend',
    annotate('pods', 'p1', { 'byway.dev/x': '' }),
    /UnknownAnnotation: In pod t\d+\/p1/,
  ],
  [
    'a misspelt key of the attachment',
    annotate('network-attachment-definitions', 'net', { 'byway.dev/alowed-namespaces': '*' }),
    /UnknownAnnotation: In attachment .*did you mean byway.dev\/allowed-namespaces/,
  ],
  ['an attachment that is not JSON', configure('{'), /InvalidNetworkConfig: .*not valid JSON/],
  [
    "a client's default-network",
    annotate('pods', 'p9', { 'v1.multus-cni.io/default-network': 'net' }),
    /DefaultNetworkIgnored: In pod t\d+\/p9/,
  ],
  [
    'a class without its prefix',
    async (t) => {
      const spec = { network: `${t.name}/net` };
      const kind = { apiVersion: 'byway.dev/v1alpha1', kind: 'LoadBalancerClass' };
      await env.api.apply([{ ...kind, metadata: { name: 'edge' }, spec }]);
      await t.patch('services', 'web', { spec: { type: 'LoadBalancer', loadBalancerClass: 'edge' } });
    },
    /InvalidLoadBalancerClass: .*byway.dev\/edge/,
  ],
])('it warns of %s', async (_, arrange, words) => {
  const t = await shop();
  await arrange(t);
  const report = await explain(t);
  expect([report.code, ...problemsOf(report)]).toEqual([0, line(words)]);
});

describe('for a load balancer', () => {
  let fixture, t, nodes, holder;
  beforeAll(async () => {
    fixture = await createFixture(env);
    t = fixture.tenant;
    await fixture.bound('vip');
    await Promise.all([fixture.service('web', { claim: 'vip' }), t.pod(1)]);
    nodes = new Nodes(fixture);
    [holder] = await nodes.startBoth();
    await fixture.expect(fixture.servicePath('web'), { 'byway.dev/Exposed': 'True Answering' });
  });
  afterAll(async () => {
    for (const { spec } of await nodes.pods())
      if (spec.nodeName) await env.api.request('DELETE', `/api/v1/nodes/${spec.nodeName}`);
  });

  test("the active gateway is judged by its agent's reports", async () => {
    const gateway = async () => (await explain(t, [])).steps.find(({ name }) => name === 'Gateway');
    const path = `${GATEWAYS}/${holder.name}`;
    const observe = (problem, addresses) => {
      const links = [{ attachment: fixture.network, interface: 'net1', state: 'up', addresses }];
      const annotations = { 'byway.dev/pod-status': JSON.stringify({ uid: holder.uid, links, problem }) };
      return env.api.request('PATCH', path, { metadata: { annotations } });
    };
    const own = [fixture.v4(10)];
    await env.api.request('PATCH', `${path}/status`, {
      status: { podIPs: [{ ip: '10.244.9.9' }], podIP: '10.244.9.9' },
    });
    await env.api.request('PATCH', `${LEASES}/agent-${holder.node}`, {
      spec: { holderIdentity: holder.node },
    });
    expect(await gateway()).toMatchObject({ verdict: 'unknown', unchecked: [{ why: line(/no report/) }] });
    await observe(undefined, own);
    expect(await gateway()).toMatchObject({ verdict: 'ok' });
    await observe('no space left', own);
    expect(await gateway()).toMatchObject({ verdict: 'failed', problems: [{ reason: 'NotProgrammed' }] });
    await observe(undefined, []);
    expect(await gateway()).toMatchObject({ verdict: 'failed', problems: [{ reason: 'AddressNotOnLink' }] });
  });

  test("a client's way to the outside address is unchecked, and source ranges that exclude it are a warning", async () => {
    await t.pod(9, { labels: {}, links: [{ name: fixture.network, ips: [fixture.v4(9)] }] });
    const stepWith = async (loadBalancerSourceRanges) => {
      await t.patch('services', 'web', { spec: { loadBalancerSourceRanges } });
      return (await explain(t)).steps.find(({ name }) => name === 'Outside route');
    };
    const unchecked = [{ what: line(/^the way from the client to /) }];
    expect(await stepWith(['203.0.113.0/24'])).toMatchObject({
      verdict: 'warning',
      problems: [{ reason: 'ClientNotInSourceRanges', cause: line(fixture.v4(9)) }],
      unchecked,
    });
    expect(await stepWith([`${fixture.v4(9)}/32`])).toMatchObject({ verdict: 'unknown', unchecked });
  });

  test('a client that may not see it is refused at all its addresses, and told the narrowest cure first', async () => {
    await t.patch('services', 'web', { metadata: { annotations: { 'byway.dev/visibility': 'namespace' } } });
    const other = await env.tenant();
    await other.pod(7, { links: [{ name: fixture.network, ips: [fixture.v4(7)] }] });
    const output = await text(t, ['--from', `${other.name}/p7`]);
    expect(output).toMatch(/─ ClusterIP .* ✗ refused\n[^]*─ LoadBalancer .* ✗ refused\n/);
    expect(output).toMatch(
      /→ Run the client in namespace \S+; or, .*dmz=true" and .* to dmz; or, .* to cluster\./,
    );
  });
});

describe('with the agents changed', () => {
  afterEach(() => Promise.all([env.agent('n1'), env.agent('n2')]));

  test.each([
    ['down', { down: true }, 'is down'],
    ['behind', { problem: "it can't follow pods" }, 'is behind'],
    ['silent', { ageMs: 12_100 }, 'has been silent for'],
  ])("a backend's report doesn't count while its agent is %s", async (_, agent, words) => {
    const t = await shop();
    await env.agent('n2', agent);
    const { confirmed, steps } = await explain(t);
    expect(confirmed).toBe(false);
    expect(steps.find(({ name }) => name === 'Backend links')).toMatchObject({
      verdict: 'unknown',
      summary: line(/^1 of 2 /),
      unchecked: [{ what: 'the link of p2', why: line(`the agent on n2 ${words}`) }],
    });
  });

  test('it says how old the oldest report on the path is', async () => {
    const t = await shop();
    await env.agent('n2', { ageMs: 5000 });
    expect((await explain(t)).unchecked).toContainEqual(
      line(/^changes since the agents were last heard \(([5-9]|\d\d)s ago\)$/),
    );
  });

  test('a config that only Byway can read is a warning, and stops a pod only under Multus', async () => {
    const t = await shop();
    await configure('{"type": "macvlan",}')(t);
    await t.pod(8, { labels: {}, started: false, annotations: { [NETWORKS]: 'net' } });
    const failure = async () => (await explain(t, ['--from', 'p8'])).failure.reason;
    const report = await explain(t);
    expect([report.code, ...problemsOf(report)]).toEqual([
      0,
      line(/^warning InvalidJSON: .*not valid JSON.*Multus doesn't/),
    ]);
    expect(await status(t)).toMatchObject({
      networks: [{ state: 'Ready' }],
      services: [{ state: 'Ready' }],
      problems: [{ severity: 'warning', reason: 'InvalidJSON' }],
    });
    expect(await failure()).not.toBe('InvalidJSON');
    await env.agent('n1', { multus: 'thin' });
    expect(await failure()).toBe('InvalidJSON');
    expect((await status(t)).networks).toMatchObject([{ state: 'InvalidJSON' }]);
  });

  test("an agent that hasn't been heard since the last change confirms nothing", async () => {
    await env.agent('n1', { ageMs: 0 });
    const report = await explain(await shop());
    expect(report.confirmed).toBe(false);
    expect(report.unchecked).toContain('whether the agent still runs');
  });

  test('both commands name the pods that isolation will refuse, until the command has been run', async () => {
    const t = await shop();
    const guests = await Promise.all([env.tenant(), env.tenant()]);
    for (const [index, guest] of guests.entries()) {
      await guest.pod(7, { links: [{ name: `${t.name}/net`, ips: [`192.168.7.${index + 1}`] }] });
      await guest.patch('pods', 'p7', { metadata: { annotations: { [NETWORKS]: `${t.name}/net` } } });
    }
    const [{ name: first }, { name: second }] = guests;
    expect((await status(t)).refusedPods).toEqual([]);
    await env.agent('n1', { isolation: '["default"]' });
    const { code, stdout } = await env.byway(['status', '-n', first]);
    expect([code, stdout]).toEqual([0, line(`REFUSED-AT-NEXT-START .*\n${first}/p7 +n1 +${t.name}/net\n\n`)]);
    expect((await status(t)).refusedPods.map(({ namespace }) => namespace).sort()).toEqual(
      [first, second].sort(),
    );
    expect(problemsOf(await explain(t, ['--from', `${first}/p7`]))).toContainEqual(
      line(/^warning NextStartRefused/),
    );

    await guests[0].pod(8, { links: [] });
    expect((await explain(t, ['--from', `${first}/p8`])).failure.cure).toMatch(/^Add .*kubectl annotate/);

    await env.api.kubectl(/"kubectl (annotate [^"]+)"/.exec(stdout)[1].split(' '));
    expect((await status(t)).refusedPods).toEqual([]);
  });

  test('a parent link that no node has is shown by both commands', async () => {
    const t = await shop();
    await configure('{"type": "macvlan", "master": "dta0"}')(t);
    await env.agent('n1', { 'missing-parents': '["dta0"]' });
    await env.agent('n2', { 'missing-parents': '[]' });
    expect(problemsOf(await explain(t))).toEqual([]);
    await env.agent('n2', { 'missing-parents': '["dta0"]' });
    expect(problemsOf(await explain(t))).toEqual([line(/^warning ParentLinkNotFound: .*"dta0"/)]);
    expect((await status(t)).networks).toMatchObject([
      { state: 'ParentLinkNotFound', message: line(/"dta0"/) },
    ]);
  });

  test("status shows agents' warnings and dead links, and fails for a blind agent", async () => {
    const t = await shop();
    await env.observe(t, 9, { state: 'no-carrier' });
    await env.agent('n1', { warnings: '["--host-network names no link. Create it."]' });
    await env.agent('n2', { problem: "it can't follow services: forbidden", ageMs: 16_000 });
    const { code, problems } = await status(t);
    expect([code, ...problems.map(say)]).toEqual([
      2,
      'warning AgentWarning: On n1: --host-network names no link. Create it',
      line(/^error AgentBehind: The agent on n2 reports that it can't follow services/),
      line(/^warning AgentSilent: The agent on n2/),
      line(/^warning LinkDown: .*p9.* has no carrier/),
    ]);
  });
});

describe('with the controller stopped', () => {
  let t;
  beforeAll(async () => {
    t = await shop();
    await env.controller.stop();
  });

  test('a blind one fails status', async () => {
    await env.api.request('PATCH', `${LEASES}/byway-controller`, {
      metadata: { annotations: { 'byway.dev/problem': "it can't follow pods" } },
      spec: { holderIdentity: 'leader', leaseDurationSeconds: 3600 },
    });
    expect(await status(t)).toMatchObject({
      code: 2,
      controller: { state: 'Behind' },
      problems: [{ reason: 'ControllerBehind' }],
    });
  });

  test('slices with an old target port are out of date', async () => {
    await t.patch('services', 'web', { spec: { ports: [{ name: 'http', port: 80, targetPort: 9090 }] } });
    expect(await explain(t)).toMatchObject({ code: 2, failure: { step: 'Controller' } });
    expect((await status(t)).services).toMatchObject([{ works: false }]);
  });
});
