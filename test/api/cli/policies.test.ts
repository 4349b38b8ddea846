/** What the commands say of MultiNetworkPolicies. The controller is real, and the test writes what agents would. */
import { eventually } from '../../support/eventually';
import { createFixture } from '../balancers/fixture';
import { Nodes } from '../balancers/nodes';
import { NETWORKS, startCliEnv } from './env';

const CRD = 'multi-networkpolicies.k8s.cni.cncf.io';
const TENANT_READS = ['services', 'pods', 'endpointslices'];
const WEB = { matchLabels: { app: 'web' } };
const CLIENT = { matchLabels: { app: 'client' } };
const DENY_INGRESS = { podSelector: WEB };
const RESTRICTED = { annotations: { 'byway.dev/visibility': 'namespace' } };

let env;
beforeAll(async () => {
  env = await startCliEnv();
  await eventually(() => env.api.get('/apis/k8s.cni.cncf.io/v1beta1/multi-networkpolicies'));
});
afterAll(() => env?.stop());

const line = (pattern) => expect.stringMatching(pattern);
const say = ({ severity, reason, cause, cure }) => `${severity} ${reason}: ${cause}. ${cure}`;
const stepOf = ({ steps }, name = 'Policies') => steps.find((step) => step.name === name);
const explain = (t, args, kubeconfig = undefined) =>
  env.report(['explain', '-n', t.name, ...args.split(' ')], kubeconfig);
const text = async (t, args) =>
  (await env.byway(['explain', '-n', t.name, ...args.split(' ')])).stdout
    .replaceAll(t.name, 'shop')
    .replace(/ {2,}/g, '  ');
/** Waits for the controller to publish the peers. */
const expectReport = (t, args, expected) =>
  eventually(async () => {
    const report = await explain(t, args);
    expect(report).toMatchObject(expected);
    return report;
  });

function policy(t, name, spec, policyFor = 'net') {
  return env.api.request('POST', `/apis/k8s.cni.cncf.io/v1beta1/namespaces/${t.name}/multi-networkpolicies`, {
    apiVersion: 'k8s.cni.cncf.io/v1beta1',
    kind: 'MultiNetworkPolicy',
    metadata: { name, annotations: { 'k8s.v1.cni.cncf.io/policy-for': policyFor } },
    spec,
  });
}

/** The Service web, whose backends p1 and p2 have the port `http` at 8080 and 8081, and the client p9. */
async function shop(service = {}) {
  const t = await env.tenant();
  const serving = (containerPort) => ({
    spec: { containers: [{ name: 'c', image: 'none', ports: [{ name: 'http', containerPort }] }] },
  });
  await Promise.all([
    t.service('web', { ports: [{ name: 'http', port: 80, targetPort: 'http' }], ...service }),
    t.pod(1, serving(8080)),
    t.pod(2, serving(8081)),
    t.pod(9, { labels: CLIENT.matchLabels }),
  ]);
  await Promise.all([1, 2, 9].flatMap((n) => [env.observe(t, n), env.listAddresses(t, n)]));
  await t.expectAddresses('web', ['192.168.0.1', '192.168.0.2']);
  return t;
}

/** Another namespace, whose pod p7 is on the shop's network. */
async function neighbour(t, labels = {}) {
  const [other, attachment] = [await env.tenant(labels), `${t.name}/net`];
  await other.pod(7, {
    links: [{ name: attachment, ips: ['192.168.0.7'] }],
    annotations: { [NETWORKS]: attachment },
  });
  await env.observe(other, 7, { attachment, addresses: ['192.168.0.7'] });
  await env.listAddresses(other, 7, attachment, ['192.168.0.7']);
  return other;
}

describe('for a Service', () => {
  test.concurrent('it names the rules that allow, with a named port on each backend', async () => {
    const t = await shop();
    const ports = [{ port: 'http' }];
    await policy(t, 'in', {
      podSelector: WEB,
      ingress: [{ ports: [{ port: 22 }] }, { from: [{ podSelector: CLIENT }], ports }],
    });
    await policy(t, 'out', {
      podSelector: CLIENT,
      policyTypes: ['Egress'],
      egress: [{ to: [{ podSelector: WEB }], ports }],
    });
    await expectReport(t, 'web --from p9', { code: 0, confirmed: true });
    const output = await text(t, 'web --from p9');
    expect(output).toContain(`
FROM  TO  AT  EGRESS  INGRESS
shop/p9  shop/p1  192.168.0.1:8080/TCP  allowed by out spec.egress[0]  allowed by in spec.ingress[1]
shop/p9  shop/p2  192.168.0.2:8081/TCP  allowed by out spec.egress[0]  allowed by in spec.ingress[1]
`);
    expect(output).toContain('✓ Policies  2 of 2 connections allowed\n');
  });

  test.concurrent('one backend that denies fails the step, which names all that isolate it', async () => {
    const t = await shop();
    await policy(t, 'a', DENY_INGRESS);
    await policy(t, 'b', { podSelector: WEB, ingress: [{ ports: [{ port: 8080 }] }] });
    const report = await explain(t, 'web --from p9');
    expect(report).toMatchObject({
      code: 2,
      failure: { step: 'Policies' },
      connections: [
        { address: '192.168.0.1', ingress: { verdict: 'allowed', policy: 'b', rule: 'spec.ingress[0]' } },
        { address: '192.168.0.2', ingress: { verdict: 'denied', policies: ['a', 'b'] } },
      ],
    });
    expect(say(report.failure).replaceAll(t.name, 'shop')).toBe(
      'error PolicyDenied: Ingress is isolated by shop/a and shop/b, and no rule allows connections from shop/p9 (192.168.0.9) to shop/p2 (192.168.0.2) on 8081/TCP. ' +
        'Add a rule for it to spec.ingress of a policy that selects the destination',
    );
  });

  test.concurrent('egress is judged on the backend, and not on the ClusterIP', async () => {
    const t = await shop();
    const to = [
      { ipBlock: { cidr: '10.96.0.0/12' } },
      { ipBlock: { cidr: '192.168.0.0/24', except: ['192.168.0.2/32'] } },
    ];
    await policy(t, 'out', { podSelector: CLIENT, egress: [{ to }] });
    expect(await explain(t, 'web --from p9')).toMatchObject({
      failure: { cause: line(/^Egress is isolated .* to \S+p2 /) },
      connections: [{ egress: { verdict: 'allowed' } }, { egress: { verdict: 'denied' } }],
    });
  });

  test.concurrent("a headless one is judged on its slices' ports", async () => {
    const t = await shop({ clusterIP: 'None' });
    await policy(t, 'in', { podSelector: WEB, ingress: [{ ports: [{ port: 8081 }] }] });
    expect((await explain(t, 'web --from p9')).connections).toMatchObject([
      { port: 8080, ingress: { verdict: 'denied' } },
      { port: 8081, ingress: { verdict: 'allowed' } },
    ]);
  });

  test.concurrent('a policy for another network has no say', async () => {
    const t = await shop();
    await t.attachment('other');
    await policy(t, 'in', DENY_INGRESS, 'other');
    const report = await explain(t, 'web --from p9');
    expect([report.code, report.connections, stepOf(report)]).toEqual([0, [], undefined]);
  });

  test.concurrent('without a client, rules for some peers go unchecked', async () => {
    const t = await shop();
    await policy(t, 'in', { podSelector: WEB, ingress: [{ from: [{ podSelector: CLIENT }] }] });
    const report = await explain(t, 'web');
    expect([report.code, stepOf(report).summary]).toEqual([
      0,
      line(/^not checked: the ingress policies of .* the client's address/),
    ]);
  });

  test.concurrent.each([
    ['invalid', [{ form: [] }], /^warning InvalidPolicy: In policy \S+\/in: .*"form"/],
    [
      'too large',
      [
        {
          from: Array.from({ length: 101 }, (_, n) => ({ ipBlock: { cidr: `192.168.${n}.0/24` } })),
          ports: Array.from({ length: 100 }, (_, n) => ({ port: 8000 + n })),
        },
      ],
      /^warning PolicyTooLarge: In policy \S+\/in: .*10100/,
    ],
  ])('a policy that is %s denies, and shows its problem', async (_, ingress, words) => {
    const t = await shop();
    await policy(t, 'in', { podSelector: WEB, ingress });
    const report = await explain(t, 'web --from p9');
    expect([report.code, stepOf(report).problems.map(say).at(-1)]).toEqual([2, line(words)]);
  });

  test.concurrent("another's slices don't get past a restricted Service's port", async () => {
    const t = await shop(RESTRICTED);
    const other = await neighbour(t);
    await other.service('web', {
      selector: null,
      annotations: { 'k8s.v1.cni.cncf.io/service-network': `${t.name}/net` },
    });
    await other.foreignSlice('mine', 'web', 'me');
    await other.patch('endpointslices', 'mine', {
      ports: [{ name: 'http', port: 8080 }],
      endpoints: [{ addresses: ['192.168.0.1'] }],
    });
    expect((await explain(other, 'web --from p7')).failure).toMatchObject({
      step: 'Policies',
      reason: 'NotVisible',
    });
  });
});

describe('from pod to pod', () => {
  test.concurrent(
    "it judges the destination's ports in both families, or the one that is named",
    async () => {
      const t = await shop();
      const from = [{ ipBlock: { cidr: '192.168.0.9/32' } }];
      await policy(t, 'in', {
        podSelector: WEB,
        ingress: [{ from }, { ports: [{ protocol: 'UDP', port: 50, endPort: 60 }] }],
      });
      expect(await text(t, 'pod/p1 --from p9')).toBe(`Pod shop/p1, from pod shop/p9

FROM  TO  AT  EGRESS  INGRESS
shop/p9  shop/p1  [fd00::1]:8080/TCP  not isolated  denied by in
shop/p9  shop/p1  192.168.0.1:8080/TCP  not isolated  allowed by in spec.ingress[0]

✓ Network  both are on shop/net
✓ Port  8080/TCP, as the pod declares
✓ Addresses  no other pod has one of them
✓ Links  up, with these addresses
✗ Policies  1 of 2 connections denied
  PolicyDenied: Ingress is isolated by shop/in, and no rule allows connections from shop/p9 (fd00::9) to shop/p1 (fd00::1) on 8080/TCP.
  → Add a rule for it to spec.ingress of a policy that selects the destination.

Broken at step "Policies": PolicyDenied.
`);
      expect(await explain(t, 'pod/p1:53/udp --from p9')).toMatchObject({ code: 0, confirmed: true });
      expect((await explain(t, 'pod/p1 --port 53 --from p9')).code).toBe(2);
      expect((await explain(t, 'pod/p2:http --from p9')).connections[0].port).toBe(8081);
      expect((await explain(t, 'pod/p2:htp --from p9')).failure).toMatchObject({ reason: 'WrongPort' });
      expect(await explain(t, 'pod/p1 --from p1')).toMatchObject({ code: 0, works: true });
    },
  );

  test.concurrent('without any port, only rules for all ports decide', async () => {
    const t = await shop();
    await policy(t, 'in', {
      podSelector: CLIENT,
      ingress: [{ from: [{ podSelector: WEB }], ports: [{ port: 1 }] }],
    });
    expect(await explain(t, 'pod/p9 --from p1')).toMatchObject({ code: 0, confirmed: false });
    const other = await neighbour(t);
    expect((await explain(t, `pod/p9 --from ${other.name}/p7`)).failure.reason).toBe('PolicyDenied');
  });

  test.concurrent('it fails for pods that share no network', async () => {
    const [t, other] = await Promise.all([shop(), shop()]);
    expect(await explain(t, `pod/p1 --from ${other.name}/p9`)).toMatchObject({
      code: 2,
      failure: { reason: 'NoSharedNetwork' },
    });
  });

  test.concurrent("visibility closes a backend's own port, until an open Service targets it", async () => {
    const t = await shop(RESTRICTED);
    const from = `--from ${(await neighbour(t)).name}/p7`;
    expect(await explain(t, `pod/p1 ${from}`)).toMatchObject({
      code: 2,
      failure: { reason: 'NotVisible' },
      connections: [{ visibility: { verdict: 'denied', policies: ['web'] } }],
    });
    expect((await explain(t, `pod/p1:22 ${from}`)).code).toBe(0);
    await expectReport(t, 'pod/p1 --from p9', { code: 0, confirmed: true });
    await t.service('open');
    expect((await explain(t, `pod/p1 ${from}`)).code).toBe(0);
  });

  test.concurrent('a peer without the address condition is not allowed yet', async () => {
    const t = await shop();
    await t.pod(8, { labels: CLIENT.matchLabels });
    await policy(t, 'in', { podSelector: WEB, ingress: [{ from: [{ podSelector: CLIENT }] }] });
    expect(say((await explain(t, 'pod/p1 --from p8')).failure)).toMatch(
      /^error PeerNotPublished: The rule spec.ingress\[0\] of policy \S+\/in should .*byway.dev\/Addresses lacks/,
    );
    await env.listAddresses(t, 8);
    await expectReport(t, 'pod/p1 --from p8', { code: 0 });
  });

  test.concurrent('a pod whose agent has a problem with its policies is not called filtered', async () => {
    const t = await shop();
    await policy(t, 'in', { podSelector: WEB, ingress: [{ ports: [{ port: 8081 }] }] });
    await env.observe(t, 1, { policyProblem: 'is not filtered on it, as \u001b[2J' });
    await env.observe(t, 2, { policyProblem: 'is isolated and allowed nothing, as it is too much' });
    const open = await explain(t, 'pod/p1 --from p9');
    expect(open).toMatchObject({ code: 0, confirmed: false });
    expect(open.connections[0].ingress.verdict).toBe('unknown');
    expect(stepOf(open).problems.map(say)).toEqual([
      line(/^warning PolicyNotEnforced: .*p1 is not filtered on it, as +\[2J/),
    ]);
    expect(await explain(t, 'pod/p2 --from p9')).toMatchObject({
      code: 2,
      failure: { reason: 'PolicyTooLarge' },
    });
  });

  test.concurrent('what a tenant may not read is not checked', async () => {
    const t = await shop();
    const other = await neighbour(t, { team: 'a' });
    const from = [{ namespaceSelector: { matchLabels: { team: 'a' } } }];
    await policy(t, 'in', { podSelector: WEB, ingress: [{ from }] });
    const tenant = await env.reader(t.name, [...TENANT_READS, 'multi-networkpolicies']);
    await env.api.kubectl(['-n', other.name, 'create', 'role', 'pods', '--verb=get', '--resource=pods']);
    await env.api.kubectl([
      '-n',
      other.name,
      'create',
      'rolebinding',
      'pods',
      '--role=pods',
      `--serviceaccount=${t.name}:reader`,
    ]);
    const args = `pod/p1 --from ${other.name}/p7`;
    const report = await eventually(() => explain(t, args, tenant));
    expect([report.code, report.confirmed, stepOf(report).unchecked]).toEqual([
      0,
      false,
      [
        {
          what: `the egress policies of ${other.name}/p7`,
          why: line(/may not list the MultiNetworkPolicies/),
        },
        { what: `the ingress policies of ${t.name}/p1`, why: line(/a rule selects namespaces/) },
      ],
    ]);
    await expectReport(t, args, { code: 0, confirmed: true });
  });

  test.concurrent.each([
    ['pod/p1:80', /a pod's port needs a client/],
    ['pod/p1:70000 --from p9', /names no port/],
    ['pod/p1 --port 53/icmp --from p9', /names no port/],
  ])('it refuses %s', async (args, words) => {
    expect(await env.byway(['explain', ...args.split(' ')])).toEqual({
      code: 1,
      stdout: '',
      stderr: line(words),
    });
  });
});

test.concurrent('a pod shows its policies, and status their problems', async () => {
  const t = await shop();
  await policy(t, 'both', { podSelector: WEB, ingress: [{}], egress: [{}] });
  await policy(t, 'client', { podSelector: CLIENT }, '');
  await policy(t, 'typo', DENY_INGRESS, 'nte');
  await env.observe(t, 1, { policyProblem: 'is not filtered' });
  const output = await text(t, 'pod/p1');
  expect(output).toContain('\n\nPOLICY  NETWORK  ISOLATES\nboth  shop/net  ingress,egress\n\n');
  expect(output).toMatch(
    /! Policies {2}1 selects it\n {2}PolicyNotEnforced: .*\n.*\n {2}NetworkNotFound: In policy shop\/typo/,
  );
  const { code, problems } = await env.report(['status', '-n', t.name]);
  expect([code, ...problems.map(say)]).toEqual([
    0,
    line(/^warning MissingPolicyFor: In policy \S+\/client/),
    line(/^warning NetworkNotFound: In policy \S+\/typo/),
    line(/^warning PolicyNotEnforced: The pod \S+\/p1 is not filtered/),
  ]);
});

test.concurrent("a pod's ports are completed", async () => {
  const t = await shop();
  const { stdout } = await env.byway(['__complete', 'explain', `pod/${t.name}/p2`, '--port', '']);
  expect(stdout).toBe('8081\nhttp\n:4\n');
});

test('through a balancer, ingress sees the gateways under Cluster, and the client under Local', async () => {
  const fixture = await createFixture(env);
  const t = fixture.tenant;
  await fixture.bound('vip');
  await Promise.all([fixture.service('web', { claim: 'vip' }), t.pod(1), t.pod(9, { labels: {} })]);
  await new Nodes(fixture).startBoth();
  await fixture.expect(fixture.servicePath('web'), { 'byway.dev/Exposed': 'True Answering' });
  await policy(t, 'in', { podSelector: WEB, ingress: [{ from: [{ ipBlock: { cidr: '192.168.0.9/32' } }] }] });
  const outside = async (args) => stepOf(await explain(t, args), 'Outside policies');
  expect((await outside('web')).problems.map(say)).toEqual([
    line(
      /^error PolicyDenied: .* from byway-gateways\/\S+ \(172\.20\.\d+\.17\).* sees the balancer's address/,
    ),
  ]);
  expect(await outside('web --from p9')).toMatchObject({ verdict: 'warning' });

  const path = `/apis/k8s.cni.cncf.io/v1beta1/namespaces/${t.name}/multi-networkpolicies/in`;
  const allow = (cidr) =>
    env.api.request('PATCH', path, { spec: { ingress: [{ from: [{ ipBlock: { cidr } }] }] } });
  await allow(`${fixture.v4(17)}/32`);
  expect((await outside('web')).problems).toEqual([]);
  await allow('192.168.0.9/32');

  await t.patch('services', 'web', { spec: { externalTrafficPolicy: 'Local' } });
  expect(await outside('web')).toMatchObject({ verdict: 'unknown', summary: line(/the client's address/) });
  expect(await outside('web --from p9')).toBeUndefined();
  await policy(t, 'out', {
    policyTypes: ['Egress'],
    egress: [{ to: [{ ipBlock: { cidr: '192.168.0.0/24' } }] }],
  });
  expect((await outside('web --from p9')).problems.map(say)).toEqual([
    line(/^warning DeniedAtOutsideAddress: Egress is isolated by \S+\/out, .* to 172\.20\.\S+ on 80\/TCP/),
  ]);
});

test("under Local, a backend behind a router doesn't see the client, and its owner is told", async () => {
  const config = ({ n }) => ({
    type: 'macvlan',
    ipam: { type: 'host-local', subnet: `172.20.${n}.0/24`, rangeStart: `172.20.${n}.200` },
  });
  const fixture = await createFixture(env, { config, pool: { hosts: ['0/25'] } });
  const t = fixture.tenant;
  await fixture.bound('vip');
  await fixture.service('web', { claim: 'vip', externalTrafficPolicy: 'Local' });
  await new Nodes(fixture).startBoth();
  await fixture.expect(fixture.servicePath('web'), { 'byway.dev/Exposed': 'True Answering' });
  await t.pod(1);
  const why = /192\.168\.0\.1 is outside the gateways' subnet/;
  expect(await fixture.expectEvent('web', 'ClientAddressNotKept')).toMatch(why);

  await policy(t, 'in', {
    podSelector: WEB,
    ingress: [{ from: [{ ipBlock: { cidr: '198.51.100.0/24' } }] }],
  });
  const report = await explain(t, 'web');
  expect(stepOf(report, 'Outside').problems.map(say)).toEqual([line(why)]);
  expect(stepOf(report, 'Outside policies').problems.map(say)).toContainEqual(
    line(/^error PolicyDenied: .* from byway-gateways\//),
  );

  // The balancer's address is in the gateways' subnet, so the backend sees that alone.
  const [{ ip }] = (await env.api.get(fixture.servicePath('web'))).status.loadBalancer.ingress;
  await policy(t, 'balancer', { podSelector: WEB, ingress: [{ from: [{ ipBlock: { cidr: `${ip}/32` } }] }] });
  expect(stepOf(await explain(t, 'web'), 'Outside policies').problems).toEqual([]);

  const routes = [{ dst: '192.168.0.0/24', gw: '0.0.0.0' }];
  await fixture.configure({ type: 'macvlan', ipam: { ...config(fixture).ipam, routes } });
  expect(stepOf(await explain(t, 'web'), 'Outside').problems).toEqual([]);
});

test('a restricted Service is told when another Service keeps its port open', async () => {
  const t = await shop(RESTRICTED);
  await t.service('metrics', { ports: [{ port: 9090 }] });
  await t.service('elsewhere', { selector: CLIENT.matchLabels });
  expect(stepOf(await explain(t, 'web'), 'Direct connections')).toBeUndefined();

  await t.service('peers', { clusterIP: 'None', ports: [{ port: 8081 }] });
  const why = /port 8081\/TCP .* Service peers/;
  expect(await t.expectWarnings('web', 'PortNotClosed')).toMatch(why);
  const report = await explain(t, 'web');
  expect(report.code).toBe(0);
  expect(stepOf(report, 'Direct connections').problems.map(say)).toEqual([line(why)]);
});

describe('with the controller stopped', () => {
  let t;
  beforeAll(async () => {
    t = await shop();
    await env.controller.stop();
    await policy(t, 'in', { podSelector: WEB, ingress: [{ from: [{ podSelector: CLIENT }] }] });
  });

  test('a peer that no PeerSlice has is not allowed yet', async () => {
    expect(say((await explain(t, 'pod/p1 --from p9')).failure)).toMatch(/PeerNotPublished: .*no PeerSlice/);
  });

  test('uninstall says that policies are no longer enforced', async () => {
    const { stdout } = await env.byway(['uninstall', '--cluster', '--dry-run']);
    expect(stdout).toMatch(/No MultiNetworkPolicy is deleted, .* stops enforcing them: t\d+\//);
  });

  test('without the CRD there are no policies', async () => {
    await env.api.kubectl(['delete', 'crd', CRD]);
    const report = await explain(t, 'pod/p1 --from p9');
    expect([report.code, report.confirmed, stepOf(report).summary]).toEqual([
      0,
      true,
      'none isolates either end',
    ]);
    expect((await env.byway(['uninstall', '--cluster', '--dry-run'])).stdout).not.toContain(
      'MultiNetworkPolicy',
    );
  });
});
