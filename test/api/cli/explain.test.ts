import { eventually } from '../../support/eventually';
import { NETWORK, PROXY_LABEL, SELECTOR } from '../controller/env';
import { NETWORKS, startCliEnv } from './env';

const BOTH = ['192.168.0.1', '192.168.0.2'];
const VISIBILITY = 'byway.dev/visibility';

let env;
beforeAll(async () => (env = await startCliEnv()));
afterAll(() => env?.stop());

const explain = (t, ...args) => env.report(['explain', '-n', t.name, ...args]);
const reasonsOf = ({ steps }) => steps.flatMap(({ problems }) => problems.map(({ reason }) => reason));

async function expectBroken(t, args, step, reason, words) {
  const { code, works, failure, steps } = await explain(t, ...args);
  expect({ code, works, failure }).toMatchObject({ code: 2, works: false, failure: { step, reason } });
  expect(`${failure.cause}. ${failure.cure}`).toMatch(words);
  expect(steps.at(-1).name).toBe(step);
}

test('it draws the path from the client to each backend', async () => {
  const t = await env.shop({ clusterIP: '10.96.0.77' });
  await t.pod(3, { ready: false });
  await t.expectAddresses('web', [...BOTH, '192.168.0.3']);
  const { stdout, ...rest } = await env.byway(['explain', `${t.name}/web`, '--from', 'p9']);
  expect(rest).toEqual({ code: 0, stderr: '' });
  expect(stdout.replaceAll(`${t.name}/`, 'shop/')).toContain(`Service shop/web, from pod shop/p9

shop/p9 on n1, at 192.168.0.9 and fd00::9
└─ network shop/net
   └─ 10.96.0.77:80/TCP (http)
      ├─ 192.168.0.1:8080   p1 on n1   ready
      ├─ 192.168.0.2:8080   p2 on n2   ready
      └─ 192.168.0.3:8080   p3 on n1   not ready
`);
  expect(stdout).toMatch(/✓ Readiness +2 of 3 ready\n/);
  expect(stdout).toMatch(/✓ Agent +n1 is current/);
  expect(stdout).toMatch(/✓ Rules +t\d+\/p9 is programmed, by net1\n/);
  expect(stdout.split('\n').slice(-3)).toEqual([
    'Every step that was checked is in order.',
    "Not checked: whether the backends listen on 8080/TCP; the network between n1 and n2; the pods' own firewalls, routes and routing rules; changes since the agents were last heard (0s ago); changes to Byway's rules since the last audit.",
    '',
  ]);
});

test('a broken one ends at the step that fails, with cause and cure', async () => {
  const t = await env.shop({ selector: { app: 'wbe' } });
  const { code, stdout } = await env.byway(['explain', `web.${t.name}.svc.cluster.local`]);
  expect(code).toBe(2);
  expect(stdout.slice(stdout.indexOf('✗ Selector'))).toBe(`✗ Selector    app=wbe matches no pod
              NoPodsSelected: No pod in namespace ${t.name} has the labels that the selector asks for.
              → Did you mean app=web? Correct spec.selector, or start the pods.

Broken at step "Selector": NoPodsSelected.
`);
});

test.concurrent.each([
  [
    'a mistyped network',
    { annotations: { [NETWORK]: 'nte' } },
    {},
    'Network',
    'NetworkNotFound',
    /Did you mean t\d+\/net\?/,
  ],
  [
    'a missing label',
    { labels: { [PROXY_LABEL]: undefined } },
    {},
    'Service',
    'MissingProxyLabel',
    /Add the label service.kub/,
  ],
  [
    'a missing annotation',
    { annotations: { [NETWORK]: undefined } },
    {},
    'Service',
    'MissingNetworkAnnotation',
    /names no network/,
  ],
  [
    'an unreadable selector',
    { selector: null, annotations: { [SELECTOR]: 'a b' } },
    {},
    'Service',
    'InvalidSelector',
    /"a b"/,
  ],
  ['pods that have not started', {}, { started: false }, 'Pods', 'PodsNotRunning', /describe pod p1/],
  [
    'backends not on the network',
    {},
    { links: [] },
    'Pods',
    'PodsNotOnNetwork',
    /Add t\d+\/net to their annotation/,
  ],
  [
    'none ready',
    {},
    { ready: false },
    'Readiness',
    'NoReadyBackends',
    /None of the pods \(p1 and p2\) is ready/,
  ],
  [
    'an unknown port name',
    { ports: [{ port: 80, targetPort: 'htp' }] },
    {},
    'Target port',
    'WrongTargetPort',
    /named htp/,
  ],
  [
    'neither selector nor slices',
    { selector: null },
    {},
    'Slices',
    'NoEndpoints',
    /kubernetes.io\/service-name: web/,
  ],
])('it names %s', async (_, service, backend, step, reason, words) => {
  await expectBroken(await env.shop(service, backend), ['web', '--from', 'p9'], step, reason, words);
});

test.concurrent('it names a client that is not on the network, and why', async () => {
  const t = await env.shop();
  await t.pod(8, { labels: {}, links: [] });
  for (const [networks, words] of [
    [null, /asks for no secondary network.*Add t\d+\/net to its annotation/],
    ['other', /asks only for t\d+\/other/],
    ['[{', /can't read annotation/],
    ['net', /asks for t\d+\/net, but .* shows no such interface/],
  ]) {
    await t.patch('pods', 'p8', { metadata: { annotations: { [NETWORKS]: networks } } });
    await expectBroken(t, ['web', '--from', 'pod/p8'], 'Client', 'ClientNotOnNetwork', words);
  }
});

test.concurrent('it names a wrong port, and suspects an undeclared target port', async () => {
  const containers = [{ name: 'c', image: 'none', ports: [{ containerPort: 3000 }] }];
  const t = await env.shop({}, { spec: { containers } });
  await t.expectAddresses('web', BOTH);
  await expectBroken(t, ['web:8080'], 'Port', 'WrongPort', /Connect to port 80: 8080 is its targetPort/);
  await expectBroken(t, ['svc/web', '--port', '81'], 'Port', 'WrongPort', /only 80\/TCP \(http\)/);
  const report = await explain(t, 'web:http');
  expect([report.code, reasonsOf(report)]).toEqual([0, ['WrongTargetPort']]);
});

test.concurrent('it names visibility, and follows the DMZ label', async () => {
  const t = await env.shop({ annotations: { [VISIBILITY]: 'dmz' } });
  const other = await env.tenant();
  await other.pod(7, { links: [{ name: `${t.name}/net`, ips: ['192.168.0.7'] }] });
  await t.expectAddresses('web', BOTH);
  const args = ['web', '--from', `${other.name}/p7`];
  await expectBroken(t, args, 'Visibility', 'NotVisible', /byway.dev\/dmz=true/);
  await env.api.request('PATCH', `/api/v1/namespaces/${other.name}`, {
    metadata: { labels: { 'byway.dev/dmz': 'true' } },
  });
  await expectBroken(t, args, 'Policies', 'PeerNotPublished', /visibility of Service .*Addresses lacks/);
  await env.listAddresses(other, 7, `${t.name}/net`, ['192.168.0.7']);
  await eventually(async () => expect(await explain(t, ...args)).toMatchObject({ code: 0, works: true }));
  await t.patch('services', 'web', { metadata: { annotations: { [VISIBILITY]: 'namespace' } } });
  await expectBroken(t, args, 'Visibility', 'NotVisible', /visibility is namespace/);
});

test.concurrent("it chooses backends as the client's agent would", async () => {
  const t = await env.shop({ internalTrafficPolicy: 'Local' });
  await t.expectAddresses('web', BOTH);
  const { paths } = await explain(t, 'web', '--from', 'p9');
  expect(paths[0].backends).toMatchObject([
    { pod: 'p1', used: true },
    { pod: 'p2', used: false },
  ]);
  await t.delete('pods', 'p1');
  await t.expectAddresses('web', ['192.168.0.2']);
  await expectBroken(t, ['web', '--from', 'p9'], 'Route', 'NoLocalBackend', /on n1, so packets are dropped/);
});

test.concurrent("it matches the owner's own slices to the ports by name", async () => {
  const t = await env.shop({ selector: null });
  await t.foreignSlice('mine', 'web', 'me');
  await t.patch('endpointslices', 'mine', { ports: [{ name: 'www', port: 81 }] });
  await expectBroken(t, ['web'], 'Route', 'PortWithoutBackends', /"http" and TCP/);
  await t.patch('endpointslices', 'mine', { ports: [{ name: 'http', port: 81 }] });
  await t.patch('services', 'web', { spec: { ipFamilyPolicy: 'RequireDualStack' } });
  const { steps } = await explain(t, 'web');
  expect(steps.find(({ name }) => name === 'Route').problems[0].cure).toMatch(/slice with addressType IPv6/);
  await t.patch('services', 'web', { spec: { ipFamilyPolicy: 'SingleStack' } });
  const backends = [{ address: '192.168.9.9', port: 81, state: 'ready', used: true }];
  expect(await explain(t, 'web')).toMatchObject({ code: 0, paths: [{ backends }] });
});

test.concurrent('a headless Service leads from its name to the pods', async () => {
  const t = await env.shop({
    clusterIP: 'None',
    ipFamilyPolicy: 'SingleStack',
    selector: null,
    annotations: { [SELECTOR]: 'app in (web,db)' },
  });
  await t.expectAddresses('web', BOTH);
  const report = await explain(t, 'web', '--from', 'p9');
  const backends = BOTH.map((address) => ({ address, used: true }));
  expect(report).toMatchObject({
    code: 0,
    paths: [{ address: `web.${t.name}.svc`, fate: 'direct', backends }],
  });
  expect(reasonsOf(report)).toEqual([]);
});

test.concurrent(
  "a PodNetwork joins attachments, and a tenant who can't read it gets no false alarm",
  async () => {
    const t = await env.tenant();
    await t.attachment('twin');
    const links = (n) => [{ name: `${t.name}/twin`, ips: [`192.168.0.${n}`] }];
    const spec = { attachments: [`${t.name}/net`, `${t.name}/twin`] };
    await env.api.apply([
      { apiVersion: 'byway.dev/v1alpha1', kind: 'PodNetwork', metadata: { name: t.name }, spec },
    ]);
    await Promise.all([
      t.service('web'),
      t.pod(1, { links: links(1) }),
      t.pod(9, { labels: {}, links: links(9) }),
    ]);
    await Promise.all([1, 9].map((n) => env.observe(t, n, { attachment: `${t.name}/twin` })));
    await t.expectAddresses('web', ['192.168.0.1']);
    const unknown = ({ steps }) =>
      steps.filter(({ verdict }) => verdict === 'unknown').map(({ name }) => name);
    const whole = await explain(t, 'web', '--from', 'p9');
    expect([whole.confirmed, reasonsOf(whole)]).toEqual([true, []]);

    const tenant = await env.reader(t.name, ['services', 'pods', 'endpointslices']);
    const report = await eventually(() => env.report(['explain', `${t.name}/web`, '--from', 'p9'], tenant));
    expect([report.code, reasonsOf(report)]).toEqual([0, []]);
    expect(unknown(report)).toEqual(expect.arrayContaining(['Network', 'Client', 'Client link', 'Agent']));
  },
);

describe('of a pod', () => {
  const states = (rows) => rows.map((row) => `${row.name ?? row.service.split('/')[1]} ${row.state}`);

  test('it shows its networks, and the Services that it reaches and backs', async () => {
    const [t, other] = await Promise.all([env.shop({ clusterIP: '10.96.0.90' }), env.tenant({}, 'other')]);
    const annotations = { [NETWORK]: `${t.name}/net` };
    await Promise.all([
      other.service('hidden', {
        clusterIP: '10.96.0.91',
        annotations: { ...annotations, [VISIBILITY]: 'namespace' },
      }),
      other.service('manual', { clusterIP: '10.96.0.92', selector: undefined, annotations }),
      other.service('elsewhere'),
      other.create('endpointslices', {
        metadata: { name: 'manual', labels: { 'kubernetes.io/service-name': 'manual' } },
        addressType: 'IPv4',
        ports: [{ name: 'http', port: 9000 }],
        endpoints: [{ addresses: ['192.168.0.1'] }],
      }),
      t.service('empty', { clusterIP: '10.96.0.93', selector: { app: 'none' } }),
    ]);
    await t.expectAddresses('web', BOTH);
    const { stdout, ...rest } = await env.byway(['explain', 'pod/p1', '-n', t.name]);
    expect(rest).toEqual({ code: 0, stderr: '' });
    const text = stdout.replaceAll(`${t.name}/`, 'shop/');
    expect(text.replace(/ {2,}/g, '  ')).toBe(`Pod shop/p1 on n1

NETWORK  INTERFACE  ADDRESSES  LINK
shop/net  net1  192.168.0.1,fd00::1  up

REACHES  TYPE  NETWORK  CLUSTER-IP  PORTS  READY  STATUS
shop/empty  ClusterIP  shop/net  10.96.0.93  80/TCP  0/0  NoPodsSelected
other/manual  ClusterIP  shop/net  10.96.0.92  80/TCP  1/1  Ready
shop/web  ClusterIP  shop/net  10.96.0.90  80/TCP  2/2  Ready
other/hidden  ClusterIP  shop/net  10.96.0.91  80/TCP  0/0  NotVisible

BACKS  NETWORK  AT  STATE
other/manual  shop/net  192.168.0.1:9000/TCP  ready
shop/web  shop/net  192.168.0.1:8080/TCP  ready

✓ Networks  on shop/net
✓ Addresses  no other pod has one of them
✓ Links  1 of 1 up
✓ Rules  are as planned
✓ Agent  n1 is current, with nftables
✓ Services  it is a ready backend of 2 of 2

! Not in order: shop/empty. For the cause and cure, run "byway explain shop/empty --from shop/p1".
Not checked: listeners, firewalls and the network between nodes.
`);

    const tenant = await env.reader(t.name, ['services', 'pods', 'endpointslices']);
    const own = await env.report(['explain', 'pod', `${t.name}/p1`], tenant);
    expect([own.code, states(own.reaches), states(own.backs)]).toEqual([
      0,
      ['empty NoPodsSelected', 'web Ready'],
      ['web ready'],
    ]);
    expect(own.networks[0].link).toBeUndefined();
    expect(own.unchecked).toEqual(expect.arrayContaining(["other namespaces' Services", "the pod's links"]));
  });

  test('it names what is wrong with the pod itself', async () => {
    const t = await env.shop();
    const asking = (networks) => ({ links: [], annotations: { [NETWORKS]: networks } });
    await Promise.all([
      t.pod(3, { ...asking('nte'), started: false }),
      t.pod(4, asking('net')),
      t.pod(5, asking('[{')),
      t.pod(6, { links: [] }),
      t.pod(7, { ready: false }),
      t.pod(8, { ...asking('net'), phase: 'Succeeded' }),
      env.observe(t, 2, { state: 'no-carrier' }),
      env.observe(t, 9, { problem: 'the kernel refused them' }),
    ]);
    await t.expectAddresses('web', ['192.168.0.1', '192.168.0.7']);
    const outcomes = [];
    for (const n of [2, 3, 4, 5, 6, 7, 8, 9]) {
      const report = await explain(t, `pod/p${n}`);
      outcomes.push(
        [n, report.code, reasonsOf(report), states(report.reaches), states(report.backs)].join(' | '),
      );
      if (n === 3) expect(report.failure.cure).toContain(`Did you mean ${t.name}/net?`);
    }
    expect(outcomes).toEqual([
      '2 | 2 | LinkDown | web LinkDown | web not published',
      '3 | 2 | NetworkNotFound |  | web not running',
      '4 | 2 | ClientNotOnNetwork,PodsNotOnNetwork |  | web not on the network',
      '5 | 2 | ClientNotOnNetwork,PodsNotOnNetwork |  | web not on the network',
      '6 | 0 | PodsNotOnNetwork |  | web not on the network',
      expect.stringMatching(/^7 \| 0 \| {2}\| web \w+ \| web not ready$/),
      '8 | 0 |  |  | web not running',
      '9 | 2 | NotProgrammed | web NotProgrammed | ',
    ]);
    expect((await env.byway(['explain', `pod/${t.name}/pp1`])).stderr).toMatch(
      /no Pod pp1 .* did you mean p1\?/,
    );
  });
});

test.each([
  ['without a selector', 'macvlan', { selector: null }, /only selected pods/],
  ['on ipvlan', 'ipvlan', {}, /is ipvlan/],
])("a Local Service %s is told that the client's address is lost", async (_, type, spec, why) => {
  const t = await env.shop({ type: 'NodePort', externalTrafficPolicy: 'Local', ...spec });
  await t.patch('network-attachment-definitions', 'net', { spec: { config: JSON.stringify({ type }) } });
  const notKept = (all) => all.filter(({ reason }) => reason === 'ClientAddressNotKept');
  await eventually(async () => expect(notKept(await t.warnings('web'))[0].message).toMatch(why));
  if (spec.selector === null) {
    await t.create('endpointslices', {
      metadata: { name: 'web', labels: { 'kubernetes.io/service-name': 'web' } },
      addressType: 'IPv4',
      ports: [{ name: 'http', port: 8080 }],
      endpoints: [{ addresses: ['192.168.0.1'] }],
    });
  }
  const { steps } = await env.report(['explain', 'web', '-n', t.name]);
  expect(notKept(steps.flatMap(({ problems }) => problems))[0].cause).toMatch(why);
});

describe('with a daemon down', () => {
  test("it names the client's agent, and warns of others'", async () => {
    const t = await env.shop();
    await t.expectAddresses('web', BOTH);
    await env.agent('n1', { down: true });
    await expectBroken(
      t,
      ['web', '--from', 'p9'],
      'Agent',
      'AgentDown',
      /agent on n1 is down \(last seen 10m ago\)/,
    );
    expect(await explain(t, 'web', '--from', 'p2')).toMatchObject({ code: 0 });
    const report = await explain(t, 'web');
    expect([report.code, reasonsOf(report)]).toEqual([0, ['AgentDown']]);
    await env.agent('n1', { problem: 'the disk is full' });
    expect(reasonsOf(await explain(t, 'web', '--from', 'p9'))).toEqual(['AgentBehind']);
  });

  test('it names the controller when the slices are behind', async () => {
    await env.controller.stop();
    await expectBroken(await env.shop(), ['web'], 'Controller', 'ControllerDown', /controller is down/);
  });
});
