import { parse } from 'yaml';
import { eventually } from '../../support/eventually';
import { Nodes } from '../balancers/nodes';
import { createFixture } from '../balancers/fixture';
import { NETWORK } from '../controller/env';
import { LEASES, NETWORKS, startCliEnv } from './env';

let env, shop;
beforeAll(async () => {
  env = await startCliEnv();
  shop = await env.shop({ clusterIP: '10.96.0.77' });
  await Promise.all([
    shop.pod(3, { ready: false }),
    shop.service('typo', {
      clusterIP: '10.96.0.78',
      labels: { tier: 'db' },
      annotations: { [NETWORK]: 'nte' },
    }),
  ]);
  await shop.expectAddresses('web', ['192.168.0.1', '192.168.0.2', '192.168.0.3']);
});
afterAll(() => env?.stop());

const status = (...args) => env.report(['status', '-n', shop.name, ...args]);
const problemsOf = ({ code, problems }) => [
  code,
  ...problems.map(({ reason, cause, cure }) => `${reason}: ${cause}. ${cure}`),
];
const line = (pattern) => expect.stringMatching(pattern);

test("it lists nodes, networks and Services, and a tenant's problem doesn't fail it", async () => {
  const { code, stdout } = await env.byway(['status', '-n', shop.name]);
  expect(stdout.replace(/runs as .*/, 'runs').replace(/ \d+s +/g, ' 1s     '))
    .toBe(`✓ 2 of 2 nodes current; the controller runs

NODE   AGENT     SEEN   VERSION   PODS   BACKEND    PLACEMENT
n1     Current   1s     1.2.3     2      nftables   conflist
n2     Current   1s     1.2.3     2      nftables   conflist

NETWORK   SERVICES   PODS   STATUS
t1/net    1          4      Ready
t1/nte    1          0      NotFound

SERVICE   TYPE        NETWORK   CLUSTER-IP   PORTS    READY   STATUS
typo      ClusterIP   t1/nte    10.96.0.78   80/TCP   0/0     NetworkNotFound
web       ClusterIP   t1/net    10.96.0.77   80/TCP   2/3     Ready

! Not in order: t1/typo. For the cause and cure, run "byway explain t1/typo".
`);
  expect(code).toBe(0);
});

test("it has kubectl's flags, before or after the command", async () => {
  const names = ({ services }) => services.map(({ name }) => name);
  const [own, all, chosen, yaml] = await Promise.all([
    env.byway(['status']),
    env.byway(['--kubeconfig', env.api.kubeconfig, '-A', 'status', '-o=wide'], '/nonexistent'),
    status('-l', 'tier=db'),
    env.byway(
      ['-n', shop.name, 'explain', 'web', '-oyaml', `--kubeconfig=${env.api.kubeconfig}`],
      '/nonexistent',
    ),
  ]);
  expect(own.stdout).toContain('No Service in namespace default uses Byway');
  expect(all.stdout).toMatch(/ATTACHMENTS\n[^]*\nNAMESPACE +SERVICE [^]*\nt1 +web /);
  expect(names(chosen)).toEqual(['typo']);
  expect(parse(yaml.stdout)).toMatchObject({ service: 't1/web', works: true });
});

test('a tenant gets their own part, and is told what is left out', async () => {
  const tenant = await env.reader(shop.name, [
    'services',
    'pods',
    'endpointslices',
    'network-attachment-definitions',
  ]);
  const report = await eventually(() => env.report(['status', '-n', shop.name], tenant));
  expect(report).toMatchObject({
    code: 0,
    nodes: [],
    services: [{ state: 'NetworkNotFound' }, { state: 'Ready', readyBackends: 2 }],
  });
  expect(report.hidden).toContain('Leases in byway-system');
  expect(report).not.toHaveProperty('healthy');
  expect(await env.byway(['status', '-A'], tenant)).toEqual({
    code: 1,
    stdout: '',
    stderr: line(/^byway: cannot list services: services is forbidden.*\n$/),
  });
});

test.each([
  [['explain', 'wbe'], 'there is no Service wbe in namespace t1; did you mean web?'],
  [['explain', 'web', '--from', 'nobody'], 'there is no Pod nobody in namespace t1'],
])('%j gets one sentence', async (args, sentence) => {
  expect(await env.byway([...args, '-n', shop.name])).toEqual({
    code: 1,
    stdout: '',
    stderr: `byway: ${sentence}\n`,
  });
});

test('it fails for a node that is not current, but for one without an agent only if a pod there needs one', async () => {
  await env.agent('n1', { down: true });
  await env.agent('n2', { 'install-problem': 'Cilium is exclusive. Change that.' });
  expect(problemsOf(await status())).toEqual([
    2,
    line(/^AgentDown: The agent on n1/),
    line(/^PluginNotInstalled: .*n2: Cilium/),
  ]);
  await env.agent('n1');
  await env.api.request('DELETE', `${LEASES}/agent-n2`);
  expect(await status()).toMatchObject({
    code: 0,
    nodes: [{ state: 'Current' }, { node: 'n2', state: 'Absent' }],
  });
  await shop.patch('pods', 'p2', { metadata: { annotations: { [NETWORKS]: 'net' } } });
  expect(problemsOf(await status())).toEqual([2, line(/^AgentDown: No agent is running on n2/)]);
  await env.agent('n2');
});

test("under Multus it names the attachments without cover, and thick Multus's memory limit", async () => {
  const config = (...plugins) => ({ spec: { config: JSON.stringify({ plugins }) } });
  await shop.attachment('covered');
  await shop.patch(
    'network-attachment-definitions',
    'covered',
    config({ type: 'macvlan' }, { type: 'byway' }),
  );
  await shop.patch('network-attachment-definitions', 'net', config({ type: 'macvlan' }));
  await env.agent('n2', { placement: 'none', multus: 'thick' });
  const labels = { app: 'multus' };
  const container = {
    name: 'kube-multus',
    image: 'multus-cni:v4-thick',
    resources: { limits: { memory: '50Mi' } },
  };
  await env.api.request('POST', '/apis/apps/v1/namespaces/kube-system/daemonsets', {
    metadata: { name: 'kube-multus-ds' },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  });
  expect(problemsOf(await status())).toEqual([
    0,
    line(/^NoFirstPacketCover: Under Multus on n2, .*Append {"type":"byway","network":"t1\/net"}/),
    line(/^MultusMemoryLimit: .*50Mi.*set resources daemonset kube-multus-ds -c kube-multus/),
  ]);
});

describe('for a load balancer', () => {
  test('both commands show its ways in, pool, claim and gateways', async () => {
    const fixture = await createFixture(env, { ofClass: { bandwidth: '10G' } });
    const { name } = fixture;
    await fixture.bound('vip', { bandwidth: '500M', addresses: [fixture.v4(50)] });
    await Promise.all([fixture.service('web', { claim: 'vip' }), fixture.tenant.pod(1)]);
    const [holder, standby] = await new Nodes(fixture).startBoth();
    await fixture.expect(fixture.servicePath('web'), { 'byway.dev/Exposed': 'True Answering' });
    const [explained, listed] = await Promise.all(
      [['explain', 'web'], ['status']].map((args) => env.byway([...args, '-n', name])),
    );
    for (const text of [
      `└─ LoadBalancer ${fixture.v4(50)}, port 80/TCP`,
      `   ├─ pool ${name}-main`,
      '   ├─ claim vip, Bound, 500M',
      `   └─ balancer ${name}-1, Ready`,
      `─ gateway ${holder.name} on ${holder.node}, active`,
      `─ gateway ${standby.name} on ${standby.node}, standby`,
    ]) {
      expect(explained.stdout).toContain(`${text}\n`);
    }
    expect(listed.stdout.split('\n').map((row) => row.replace(/ +/g, ' '))).toEqual(
      expect.arrayContaining([
        `web LoadBalancer ${fixture.v4(50)} 80/TCP ${fixture.network}`,
        `vip ${name} Bound ${fixture.v4(50)} 500M ${name}-1 Ready`,
        `${name}-1 ${name} 10G 500M 2 ${holder.node} Ready`,
        line(`^${name}-main ${fixture.network} ${fixture.v4(0)}/24 Auto \\d+ \\d+ Ready$`),
      ]),
    );
  });

  test("explain relays why it has no address, which doesn't stop a pod", async () => {
    const t = await env.shop({ type: 'LoadBalancer', loadBalancerClass: 'byway.dev/gold' });
    await eventually(async () => {
      const { code, failure } = await env.report(['explain', `${t.name}/web`]);
      expect({ code, failure }).toMatchObject({ code: 2, failure: { step: 'Outside', cause: line(/gold/) } });
    });
    expect(await env.report(['explain', `${t.name}/web`, '--from', 'p9'])).toMatchObject({ code: 0 });
  });
});

describe('with the controller stopped', () => {
  beforeAll(() => env.controller.stop());

  test('it says so', async () => {
    expect(await status()).toMatchObject({ code: 2, controller: { state: 'Down' } });
  });

  test("control characters in objects' text reach no output", async () => {
    const evil = 'a\u001b[2J\u009b\u202e\r\nz';
    const portals = [{ type: 'NodePort', network: evil, addresses: [evil], dnsNames: [evil] }];
    await shop.patch('services', 'web', {
      metadata: { annotations: { 'byway.dev/portals': JSON.stringify(portals) } },
    });
    await env.api.request('PATCH', `${LEASES}/agent-n1`, {
      metadata: { annotations: { 'byway.dev/version': evil, 'byway.dev/problem': evil } },
    });
    const runs = [['status'], ['explain', 'web', '--from', 'p9']].flatMap((args) =>
      ['wide', 'json', 'yaml'].map((format) => env.byway([...args, '-n', shop.name, '-o', format])),
    );
    for (const { stdout } of await Promise.all(runs)) {
      expect(stdout).toContain('a [2J z');
      expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    }
  });

  test("without Byway's CRDs, it says that Byway is not installed", async () => {
    await env.api.kubectl(['delete', 'crd', 'network-attachment-definitions.k8s.cni.cncf.io']);
    for (const args of [['status'], ['explain', 't1/web']]) {
      expect(await env.byway(args)).toEqual({
        code: 1,
        stdout: '',
        stderr: line(/^byway: Byway is not installed in this cluster.*\n$/),
      });
    }
  });
});

test("doctor --node says why it can't run in an agent's pod", async () => {
  const pods = '/api/v1/namespaces/byway-system/pods';
  const failure = async (node, kubeconfig = undefined) => {
    const { code, stdout, stderr } = await env.byway(['doctor', '--node', node], kubeconfig);
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    return stderr;
  };
  const setState = (state) =>
    env.api.request('PATCH', `${pods}/agent/status`, {
      status: {
        containerStatuses: [{ name: 'agent', image: 'i', imageID: '', ready: false, restartCount: 0, state }],
      },
    });
  expect(await failure('nn1')).toBe('byway: there is no node nn1; did you mean n1?\n');
  expect(await failure('node/n1')).toMatch(/no agent's pod is on n1: run "byway doctor" on the node itself/);

  const labels = { 'app.kubernetes.io/name': 'byway', 'app.kubernetes.io/component': 'agent' };
  const spec = { nodeName: 'n1', containers: [{ name: 'agent', image: 'i' }] };
  await env.api.request('POST', pods, { metadata: { name: 'agent', labels }, spec });
  await setState({ waiting: { reason: 'CrashLoopBackOff' } });
  expect(await failure('n1')).toMatch(/agent, isn't running \(CrashLoopBackOff\)/);
  await setState({ running: {} });
  expect(await failure('n1', await env.reader('byway-system', ['pods']))).toMatch(
    /^byway: cannot run a command in pod byway-system\/agent: .*forbidden.*"pods\/exec".*\n$/,
  );
  await env.api.request('DELETE', `${pods}/agent`, { gracePeriodSeconds: 0 });
});
