import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { EXECUTABLE } from '../../../build/paths';
import { CNI_PLUGINS } from '../../../build/setup/requirements';
import { writeVersioned } from '../../../src/state/files';
import { nodePath } from '../../../src/state/snapshot';
import { useCniHost } from '../../support/cni-node';
import { SERVICE_ADDRESS } from '../../support/cni-sandbox';

const newNode = useCniHost();
const ENTRY = { type: 'byway', capabilities: { 'io.kubernetes.cri.pod-annotations': true } };
const agents = [];
afterAll(() => agents.forEach((server) => server.close()));

/** A node with the plugin in its conflist, one attachment, one Service and a stand-in for the agent's socket. */
async function installedNode({ agent = true } = {}) {
  const node = newNode().define('data').publish('data');
  const [bin, conf] = ['bin', 'net.d'].map((name) => join(node.directory, name));
  mkdirSync(conf);
  symlinkSync(EXECUTABLE, join(bin, 'byway'));
  for (const name of ['bridge', 'macvlan', 'host-local'])
    symlinkSync(join(CNI_PLUGINS, name), join(bin, name));
  const config = (file, ...plugins) =>
    writeFileSync(join(conf, file), JSON.stringify({ cniVersion: '1.0.0', name: 'cluster', plugins }));
  config('10-primary.conflist', { type: 'bridge' }, { ...ENTRY, stateDir: node.stateDir });
  if (agent) {
    const server = createServer((socket) =>
      socket.on('error', () => {}).once('data', () => socket.end('{"missing":[]}')),
    );
    agents.push(server);
    await new Promise((resolve) => server.listen(join(node.stateDir, 'agent.sock'), resolve));
  }
  const run = (flags = [], prefix = []) =>
    node.site.attempt([
      ...prefix,
      EXECUTABLE,
      'doctor',
      '--cni-bin-dir',
      bin,
      '--cni-conf-dir',
      conf,
      ...flags,
    ]);
  /** The exit code, and each problem as one line. */
  const doctor = async (flags = [], prefix = []) => {
    const { code, stdout, stderr } = await run(
      ['--state-dir', node.stateDir, '-o', 'json', ...flags],
      prefix,
    );
    expect(stderr).toBe('');
    const lines = JSON.parse(stdout).checks.flatMap(({ name, problems }) =>
      problems.map(({ severity, reason, cause, cure }) => `${name} ${severity} ${reason}: ${cause}. ${cure}`),
    );
    return [code, ...lines];
  };
  return { node, bin, conf, config, run, doctor };
}

const line = (pattern) => expect.stringMatching(pattern);

test('a sound node passes, with the state directory that its conflist names', async () => {
  const { node, run } = await installedNode();
  await node.pod();
  const { code, stdout } = await run();
  expect(stdout.split('\n').slice(2)).toEqual([
    line(/^✓ Kernel +Linux \S+ runs nftables/),
    line(/^✓ Conflist +\S+10-primary.conflist: Byway attaches the networks$/),
    '✓ Plugin      byway is installed, and runs',
    '✓ Delegates   1 of 1 attachment usable',
    '✓ Agent       answers',
    line(/^✓ Snapshot +\d+s old, with 1 attachment and 1 Service$/),
    '✓ Pods        1 of 1 as planned',
    '✓ Plugin log  no failure in the last hour',
    '',
    'This node is in order.',
    '',
  ]);
  expect(code).toBe(0);
});

test('without an agent it names changed and dead pods, and changes nothing', async () => {
  const { node, doctor } = await installedNode({ agent: false });
  const [flushed, unrouted, dead] = await Promise.all([node.pod(), node.pod(), node.pod(), node.pod()]);
  await Promise.all([
    flushed.run('nft flush ruleset'),
    unrouted.run(`ip route del ${SERVICE_ADDRESS}`),
    dead.destroy(),
  ]);
  const currentAt = new Date(Date.now() - 3 * 3600_000).toISOString();
  writeVersioned(nodePath(node.layout), { backend: 'nftables', currentAt, dmzNamespaces: [] });
  const everything = () =>
    Promise.all([
      node.site.run(['find', node.directory, '-printf', '%p %s %T@\n']),
      ...[flushed, unrouted].map((pod) => pod.run('nft list ruleset; ip route')),
    ]);
  const before = await everything();
  expect((await doctor()).sort()).toEqual([
    2,
    line(/^Agent error AgentDown/),
    ...[
      `Pods error RulesDiffer: In default/pod-${flushed.id}, the Services' nftables rules were removed`,
      `Pods error RulesDiffer: In default/pod-${unrouted.id}, the Services' routes were removed`,
    ]
      .sort()
      .map(line),
    line(`^Pods warning Garbage: .*pod-${dead.id} .*its namespace is gone`),
    line(/^Snapshot warning SnapshotStale: .* 3h ago/),
  ]);
  expect(await everything()).toEqual(before);
});

test("from a container, it sees the host's pods under --host-root", async () => {
  const { node, doctor } = await installedNode();
  const pod = await node.pod();
  await pod.run('nft flush ruleset');
  const script = `mount -t tmpfs host /mnt; mkdir /mnt/host; mount --rbind / /mnt/host
    mount -t tmpfs own /run; mount -t tmpfs own ${node.directory}; exec "$@"`;
  const container = ['unshare', '--mount', '--propagation', 'slave', 'sh', '-ec', script, '-'];
  expect(await doctor(['--host-root', '/mnt/host'], container)).toEqual([
    2,
    line(`^Pods error RulesDiffer: In default/pod-${pod.id}`),
  ]);
});

test('it names a pod that never got its Services, a damaged file and a failed ADD', async () => {
  const { node, doctor } = await installedNode();
  await node.define('late').pod('late');
  node.publish('late');
  writeFileSync(join(node.stateDir, 'snapshot/networks/default_data.json'), '{');
  expect((await (await node.sandbox('a\u001b[2J')).call('ADD')).code).toBe(1);
  expect(await doctor()).toEqual([
    2,
    line(/^Snapshot error SnapshotUnusable: .*default_data.json is damaged/),
    line(/^Pods error RulesDiffer: .*has none of its networks' Services/),
    line(/^Plugin log warning PluginFailed: The last was ADD/),
  ]);
});

test("it names a lost snapshot, and the runtime's pods whose records are lost", async () => {
  const { node, doctor } = await installedNode();
  const [lost, kept] = await Promise.all([node.pod(), node.pod()]);
  const cache = node.site.path('/var/lib/cni/results');
  mkdirSync(cache, { recursive: true });
  for (const { id, netns } of [lost, kept]) {
    const cniArgs = Object.entries({ K8S_POD_NAMESPACE: 'default', K8S_POD_NAME: id });
    writeFileSync(join(cache, id), JSON.stringify({ containerId: id, cniArgs, netns }));
  }
  for (const part of [`records/${lost.id}`, 'snapshot'])
    rmSync(join(node.stateDir, part), { recursive: true });
  const found = await doctor();
  rmSync(cache, { recursive: true });
  expect(found).toEqual([
    2,
    line(/^Snapshot error NoSnapshot: The agent runs, but/),
    line(`^Pods error RecordLost: .* in default/${lost.id}, but`),
  ]);
});

test("it warns of a near miss in Byway's entry", async () => {
  const { config, doctor } = await installedNode();
  config('10-primary.conflist', { type: 'bridge' }, { ...ENTRY, namespaceIsolaton: false });
  expect(await doctor()).toEqual([
    0,
    line(/^Conflist warning UnknownConfigKey: .*did you mean "namespaceIsolation"/),
  ]);
});

test('it asks delegates for VERSION and STATUS, and for nothing else', async () => {
  const { node, doctor } = await installedNode();
  const VERSION = `echo '{"supportedVersions":["1.0.0","1.1.0"]}'`;
  const modern = (plugin) => ({ cniVersion: '1.1.0', plugins: [plugin] });
  node
    .define('absent', [{ ...node.macvlan, ipam: { type: 'whereabouts' } }])
    .define('broken', '{')
    .define('fine', modern(node.plugin('fine', { VERSION })))
    .define(
      'full',
      modern(node.plugin('full', { VERSION, STATUS: `echo '{"code":50,"msg":"no address left"}'; exit 1` })),
    )
    .define(
      `old${'d'.repeat(220)}`,
      modern(node.plugin('old', { VERSION: `echo '{"supportedVersions":["0.4.0"]}'` })),
    );
  expect(await doctor()).toEqual([
    0,
    line(/warning DelegateUnusable: .*default\/absent: plugin whereabouts is not installed/),
    line(/warning InvalidAttachment: .*default\/broken/),
    line(/warning DelegateUnavailable: .*default\/full: full STATUS: no address left/),
    line(/warning DelegateTooOld: .*default\/old{221}: .*old speaks only 0.4.0/),
  ]);
  expect([...new Set(node.calls().map(({ COMMAND }) => COMMAND))].sort()).toEqual(['STATUS', 'VERSION']);
});

test('it names what is wrong with the conflists and the binary', async () => {
  const { bin, conf, config, doctor } = await installedNode();
  config('05-other.conflist', { type: 'bridge' });
  expect(await doctor()).toEqual([
    2,
    line(/NotInstalled: .*05-other.conflist, which sorts before \S+10-primary/),
  ]);
  config('00-byway.conflist', { type: 'bridge', mtu: 1400 }, { ...ENTRY, delegateTimeoutSeconds: -1 });
  rmSync(join(bin, 'byway'));
  expect(await doctor()).toEqual([
    2,
    line(/error InvalidPluginConfig: .*delegateTimeoutSeconds/),
    line(/warning ConflistOutOfDate/),
    line(/error PluginUnusable: .*plugin byway is not installed/),
  ]);
  rmSync(conf, { recursive: true });
  expect(await doctor()).toEqual([2, line(/NoPrimaryNetwork/)]);
});

test("it accepts a mesh's place in Byway's conflist, and names a mesh that is gone and a Multus that took that file", async () => {
  const { node, bin, config, doctor } = await installedNode();
  const [bridge, entry] = [{ type: 'bridge' }, { ...ENTRY, stateDir: node.stateDir }];
  writeFileSync(join(bin, 'linkerd-cni'), '');
  config('10-primary.conflist', bridge, { type: 'linkerd-cni' }, { type: 'istio-cni' });
  config('00-byway.conflist', bridge, entry, { type: 'linkerd-cni' });
  expect(await doctor()).toEqual([0, line(/^Conflist warning MeshPluginMissing: .* names istio-cni,/)]);

  config('10-primary.conflist', bridge);
  config('00-multus.conflist', { type: 'multus-shim', clusterNetwork: '/host/net.d/00-byway.conflist' });
  expect(await doctor()).toContainEqual(line(/^Conflist error WrappedByMultus: .*byway install/));
});

test('under thick Multus it names the attachments without cover, the entry to append and the memory limit', async () => {
  const { node, config, doctor } = await installedNode();
  node
    .define('covered', [node.macvlan, { type: 'byway', network: 'default/covered' }])
    .define('single', node.macvlan);
  config('00-multus.conflist', { type: 'multus-shim' });
  config('10-primary.conflist', { type: 'bridge' });
  expect(await doctor()).toEqual([
    0,
    line(/NoFirstPacketCover: .*Append {"type":"byway","network":"default\/data"} to "plugins"/),
    line(/NoFirstPacketCover: .*Make its spec.config a list.*"network":"default\/single"/),
    line(/MultusMemoryLimit/),
  ]);
  config('00-multus.conflist', { type: 'multus' }, { ...ENTRY, attach: false });
  expect(await doctor()).toEqual([0]);
});

test('a wrong host root, or a user who is not root, gets one sentence', async () => {
  const { node, run } = await installedNode();
  expect(await run(['--host-root', '/nonexistent'])).toEqual({
    code: 1,
    stdout: '',
    stderr: line(/^byway: \/nonexistent is not where.*\n$/),
  });
  await node.site.run(['sh', '-ec', `chown 1 ${node.stateDir}; chmod 700 ${node.stateDir}`]);
  expect(await run([], ['setpriv', '--bounding-set', '-all'])).toEqual({
    code: 1,
    stdout: '',
    stderr: line(/^byway: doctor must run as root.*\n$/),
  });
});

test("it judges an attachment's section for Byway's IPAM, and that plugin's records", async () => {
  const { node, doctor } = await installedNode();
  const withIpam = (ipam) => [{ ...node.macvlan, ipam: { type: 'byway', ...ipam } }];
  node.define('good', withIpam({ range: '192.0.2.0/24' }));
  expect(await doctor()).toEqual([0]);
  node.define('bad', withIpam({ range: '192.0.2.0' }));
  mkdirSync(node.layout.addresses);
  writeFileSync(join(node.layout.addresses, 'shop_1_net1.json'), '{');
  expect(await doctor()).toEqual([
    0,
    line(/^Delegates warning InvalidAttachment: .*default\/bad: range "192.0.2.0".* has no prefix length/),
    line(/^IPAM warning DamagedRecord: .*shop_1_net1.json is damaged/),
  ]);
});
