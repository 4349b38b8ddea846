import { parse } from 'yaml';
import { eventually } from '../../support/eventually';
import { Nodes } from '../balancers/nodes';
import { startSite } from '../balancers/site';
import { NETWORK } from '../controller/stage';
import { LEASES, NETWORKS, startScene } from './scene';

let scene, shop;
beforeAll(async () => {
  scene = await startScene();
  shop = await scene.shop({ clusterIP: '10.96.0.77' });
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
afterAll(() => scene?.stop());

const status = (...args) => scene.report(['status', '-n', shop.name, ...args]);
const problemsOf = ({ code, problems }) => [
  code,
  ...problems.map(({ reason, cause, cure }) => `${reason}: ${cause}. ${cure}`),
];
const line = (pattern) => expect.stringMatching(pattern);

test("it lists nodes, networks and Services, and a tenant's problem doesn't fail it", async () => {
  const { code, stdout } = await scene.byway(['status', '-n', shop.name]);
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
    scene.byway(['status']),
    scene.byway(['--kubeconfig', scene.api.kubeconfig, '-A', 'status', '-o=wide'], '/nonexistent'),
    status('-l', 'tier=db'),
    scene.byway(
      ['-n', shop.name, 'explain', 'web', '-oyaml', `--kubeconfig=${scene.api.kubeconfig}`],
      '/nonexistent',
    ),
  ]);
  expect(own.stdout).toContain('No Service in namespace default uses Byway');
  expect(all.stdout).toMatch(/ATTACHMENTS\n[^]*\nNAMESPACE +SERVICE [^]*\nt1 +web /);
  expect(names(chosen)).toEqual(['typo']);
  expect(parse(yaml.stdout)).toMatchObject({ service: 't1/web', works: true });
});

test('a tenant gets their own part, and is told what is left out', async () => {
  const tenant = await scene.reader(shop.name, [
    'services',
    'pods',
    'endpointslices',
    'network-attachment-definitions',
  ]);
  const report = await eventually(() => scene.report(['status', '-n', shop.name], tenant));
  expect(report).toMatchObject({
    code: 0,
    nodes: [],
    services: [{ state: 'NetworkNotFound' }, { state: 'Ready', readyBackends: 2 }],
  });
  expect(report.hidden).toContain('Leases in byway-system');
  expect(await scene.byway(['status', '-A'], tenant)).toEqual({
    code: 1,
    stdout: '',
    stderr: line(/^byway: cannot list services: services is forbidden.*\n$/),
  });
});

test.each([
  [['explain', 'wbe'], 'there is no Service wbe in namespace t1; did you mean web?'],
  [['explain', 'web', '--from', 'nobody'], 'there is no Pod nobody in namespace t1'],
])('%j gets one sentence', async (args, sentence) => {
  expect(await scene.byway([...args, '-n', shop.name])).toEqual({
    code: 1,
    stdout: '',
    stderr: `byway: ${sentence}\n`,
  });
});

test('it fails for a node that is not current, but for one without an agent only if a pod there needs one', async () => {
  await scene.agent('n1', { down: true });
  await scene.agent('n2', { 'install-problem': 'Cilium is exclusive. Change that.' });
  expect(problemsOf(await status())).toEqual([
    2,
    line(/^AgentDown: The agent on n1/),
    line(/^PluginNotInstalled: .*n2: Cilium/),
  ]);
  await scene.agent('n1');
  await scene.api.request('DELETE', `${LEASES}/agent-n2`);
  expect(await status()).toMatchObject({
    code: 0,
    nodes: [{ state: 'Current' }, { node: 'n2', state: 'Absent' }],
  });
  await shop.patch('pods', 'p2', { metadata: { annotations: { [NETWORKS]: 'net' } } });
  expect(problemsOf(await status())).toEqual([2, line(/^AgentDown: No agent is running on n2/)]);
  await scene.agent('n2');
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
  await scene.agent('n2', { placement: 'none', multus: 'thick' });
  const labels = { app: 'multus' };
  const container = {
    name: 'kube-multus',
    image: 'multus-cni:v4-thick',
    resources: { limits: { memory: '50Mi' } },
  };
  await scene.api.request('POST', '/apis/apps/v1/namespaces/kube-system/daemonsets', {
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
    const site = await startSite(scene, { ofClass: { bandwidth: '10G' } });
    const { name } = site;
    await site.bound('vip', { bandwidth: '500M', addresses: [site.v4(50)] });
    await Promise.all([site.service('web', { claim: 'vip' }), site.tenant.pod(1)]);
    const [holder, standby] = await new Nodes(site).startBoth();
    await site.expect(site.servicePath('web'), { 'byway.dev/Exposed': 'True Answering' });
    const [explained, listed] = await Promise.all(
      [['explain', 'web'], ['status']].map((args) => scene.byway([...args, '-n', name])),
    );
    for (const text of [
      `└─ LoadBalancer ${site.v4(50)}, port 80/TCP`,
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
        `web LoadBalancer ${site.v4(50)} 80/TCP ${site.network}`,
        `vip ${name} Bound ${site.v4(50)} 500M ${name}-1 Ready`,
        `${name}-1 ${name} 10G 500M 2 ${holder.node} Ready`,
        line(`^${name}-main ${site.network} ${site.v4(0)}/24 Auto \\d+ \\d+ Ready$`),
      ]),
    );
  });

  test("explain relays why it has no address, which doesn't stop a pod", async () => {
    const t = await scene.shop({ type: 'LoadBalancer', loadBalancerClass: 'byway.dev/gold' });
    await eventually(async () => {
      const { code, failure } = await scene.report(['explain', `${t.name}/web`]);
      expect({ code, failure }).toMatchObject({ code: 2, failure: { step: 'Outside', cause: line(/gold/) } });
    });
    expect(await scene.report(['explain', `${t.name}/web`, '--from', 'p9'])).toMatchObject({ code: 0 });
  });
});

describe('with the controller stopped', () => {
  beforeAll(() => scene.controller.stop());

  test('it says so', async () => {
    expect(await status()).toMatchObject({ code: 2, controller: { state: 'Down' } });
  });

  test("control characters in objects' text reach no output", async () => {
    const evil = 'a\u001b[2J\u009b\u202e\r\nz';
    const portals = [{ type: 'NodePort', network: evil, addresses: [evil], dnsNames: [evil] }];
    await shop.patch('services', 'web', {
      metadata: { annotations: { 'byway.dev/portals': JSON.stringify(portals) } },
    });
    await scene.api.request('PATCH', `${LEASES}/agent-n1`, {
      metadata: { annotations: { 'byway.dev/version': evil, 'byway.dev/problem': evil } },
    });
    const runs = [['status'], ['explain', 'web', '--from', 'p9']].flatMap((args) =>
      ['wide', 'json', 'yaml'].map((format) => scene.byway([...args, '-n', shop.name, '-o', format])),
    );
    for (const { stdout } of await Promise.all(runs)) {
      expect(stdout).toContain('a [2J z');
      expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    }
  });

  test("without Byway's CRDs, it says that Byway is not installed", async () => {
    await scene.api.kubectl(['delete', 'crd', 'network-attachment-definitions.k8s.cni.cncf.io']);
    for (const args of [['status'], ['explain', 't1/web']]) {
      expect(await scene.byway(args)).toEqual({
        code: 1,
        stdout: '',
        stderr: line(/^byway: Byway is not installed in this cluster.*\n$/),
      });
    }
  });
});
