import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE } from '../../../build/paths';
import { recordPath, writeRecord } from '../../../src/state/records';
import { useCniHost } from '../../support/cni-node';

const newNode = useCniHost();
const outcomes = ({ stdout }) => JSON.parse(stdout).findings.map(({ outcome }) => outcome);

async function nodeWithLiveAndDeadPod() {
  const node = newNode();
  node.define('data', [node.macvlan, node.plugin('spy')]).publish('data');
  const live = await node.pod();
  const dead = await node.pod();
  await dead.destroy();
  return { node, live, dead };
}

test.concurrent.each([
  ['cleanup', (node) => node.cleanup()],
  ['the GC verb', (node, live, dead) => node.gc([live, dead])],
  ['GC without a list', (node) => node.gc()],
  ['GC for another network', (node) => node.gc([], { name: 'other' })],
])('%s replays a lost DEL without a namespace, and spares the live pod', async (_, collect) => {
  const { node, live, dead } = await nodeWithLiveAndDeadPod();
  expect(await collect(node, live, dead)).toMatchObject({ code: 0, stderr: '' });
  expect(node.calls('DEL')).toMatchObject([{ CONTAINERID: dead.id, NETNS: '', IFNAME: 'net1' }]);
  expect(node.leftovers()).toEqual([`${node.subnet}.2`, live.id, live.id]);
  expect((await live.call('CHECK')).code).toBe(0);
});

test.concurrent("GC collects a container of its own config that the runtime doesn't list", async () => {
  const node = newNode().define('data');
  const [kept, forgotten] = [await node.pod(), await node.pod()];
  await node.gc(undefined, { 'cni.dev/attachments': [{ containerID: kept.id, ifname: 'other0' }] });
  expect([node.leases(), await forgotten.links()]).toEqual([[`${node.subnet}.2`], {}]);
  expect((await node.gc(undefined, { 'cni.dev/valid-attachments': [{}] })).answer.code).toBe(7);
  await node.gc(undefined, { 'cni.dev/valid-attachments': null });
  expect(node.leftovers()).toEqual([]);
});

test.concurrent(
  'GC is forwarded with a list rebuilt from the records, unless Multus has pods too',
  async () => {
    const node = newNode();
    const plugins = [node.plugin('modern', { ADD: `echo '{"cniVersion":"1.1.0"}'` })];
    node.define('data', { cniVersion: '1.1.0', plugins }).define('old', plugins);
    node.define('opted-out', { cniVersion: '1.1.0', disableGC: true, plugins });
    const [a, b] = [await node.pod('data,old,opted-out,data'), await node.pod('data', { name: 'other' })];
    expect((await node.gc([a])).code).toBe(0);
    expect(node.calls('GC')).toMatchObject([{ CONTAINERID: '', input: { name: 'data' } }]);
    expect(node.calls('GC')[0].input['cni.dev/valid-attachments'].map(Object.values).sort()).toEqual(
      [
        [a.id, 'net1'],
        [a.id, 'net4'],
        [b.id, 'net1'],
      ].sort(),
    );
    const guest = await node.pod('data', { attach: false });
    await node.gc([a, guest]);
    expect(node.calls('GC')).toHaveLength(1);
  },
);

test.concurrent('a delegate whose DEL fails for a while gets it again, and only it', async () => {
  const node = newNode();
  const outage = join(node.directory, 'outage');
  const flaky = node.plugin('flaky', {
    DEL: `[ ! -e ${outage} ] || { printf 'store\\033[2J is down' >&2; exit 1; }`,
  });
  node.define('data', [node.macvlan, node.plugin('steady'), flaky]);
  const pod = await node.pod();
  writeFileSync(outage, '');
  expect(await pod.call('DEL')).toMatchObject({ code: 0, stdout: '' });
  expect(node.log()).toMatchObject([{ level: 'warn', msg: expect.stringContaining('flaky DEL: store') }]);
  expect([node.leases(), node.records()]).toMatchObject([[], [{ phase: 'deleting' }]]);
  expect((await node.gc([])).answer.code).toBe(107);
  expect(await node.cleanup()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^failed .*store \[2J is down/),
  });

  rmSync(outage);
  expect(outcomes(await node.cleanup('-o', 'json'))).toEqual(['collected']);
  expect(node.calls('DEL').map(({ type }) => type)).toEqual(['flaky', 'steady', 'flaky', 'flaky', 'flaky']);
  expect(node.leftovers()).toEqual([]);
});

test.concurrent(
  'after a reboot a record is garbage, though a namespace has its path, inode and cookie',
  async () => {
    const node = newNode().define('data');
    const pod = await node.pod();
    const [record] = node.records();
    writeRecord(node.layout, { ...record, netns: { ...record.netns, bootId: 'an earlier boot' } });
    await node.cleanup();
    expect([node.leftovers(), Object.keys(await pod.links())]).toEqual([[], ['net1']]);
  },
);

test.concurrent('a DEL waits while a live pod holds the device', async () => {
  const node = newNode();
  node.define('data', [node.plugin('vf', { ADD: 'echo {}' })]);
  const networks = [{ name: 'data', deviceID: '0000:18:02.5' }];
  await (await node.pod(networks)).destroy();
  const heir = await node.pod(networks);
  expect((await node.cleanup()).stdout).toContain(`device 0000:18:02.5 now belongs to container ${heir.id}`);
  expect(node.calls('DEL')).toEqual([]);
  await heir.call('DEL');
  await node.cleanup();
  expect([node.calls('DEL').length, node.leftovers()]).toEqual([2, []]);
});

test.concurrent('--dry-run only lists; --all clears live pods, which can still be deleted', async () => {
  const { node, live, dead } = await nodeWithLiveAndDeadPod();
  const before = node.leftovers();
  const listed = (await node.cleanup('--all', '--dry-run')).stdout;
  expect(listed).toContain(
    `would collect  pod default/pod-${dead.id} (container ${dead.id}): its namespace is gone`,
  );
  expect(listed).toContain(`would clear    pod default/pod-${live.id}`);
  expect([node.leftovers(), await live.programmed()]).toEqual([before, { rules: true, route: true }]);

  const underAgent = [
    'flock',
    join(node.stateDir, 'agent.lock'),
    EXECUTABLE,
    'cleanup',
    '--state-dir',
    node.stateDir,
  ];
  const refused = await node.site.attempt([...underAgent, '--all']);
  expect([refused.code, refused.stderr, node.leftovers()]).toEqual([
    1,
    expect.stringContaining('an agent runs'),
    before,
  ]);

  expect(outcomes(await node.cleanup('--all', '--output', 'json'))).toEqual(['collected', 'unprogrammed']);
  expect(await live.programmed()).toEqual({ rules: false, route: false });
  expect(await live.links()).toEqual({ net1: [`${node.subnet}.2`] });
  await live.call('DEL');
  expect([node.leftovers(), (await node.cleanup()).stdout]).toEqual([[], 'Nothing to clean up.\n']);
});

test.concurrent("--all stops a gateway's forwarding along with its rules, and no other pod's", async () => {
  const node = newNode().define('data').publish('data');
  const [gateway, router] = [await node.pod(), await node.pod()];
  const path = recordPath(node.layout, { containerId: gateway.id, ifname: 'eth0' });
  const record = JSON.parse(readFileSync(path, 'utf8'));
  writeFileSync(path, JSON.stringify({ ...record, pod: { ...record.pod, namespace: 'byway-gateways' } }));
  const switches = '/proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding';
  for (const pod of [gateway, router]) await pod.run(`echo 1 | tee ${switches}`);

  expect(outcomes(await node.cleanup('--all', '-o', 'json'))).toEqual(['unprogrammed', 'unprogrammed']);
  expect(await gateway.run(`cat ${switches}`)).toMatch(/^0\s0\s*$/);
  expect(await router.run(`cat ${switches}`)).toMatch(/^1\s1\s*$/);
});

test.concurrent(
  'a damaged record is set aside, a newer one refused by name, and litter removed',
  async () => {
    const node = newNode().define('data');
    const [damaged, newer] = [await node.pod(), await node.pod()];
    const pathOf = (pod) => recordPath(node.layout, { containerId: pod.id, ifname: 'eth0' });
    const future = readFileSync(pathOf(newer), 'utf8').replace('"version":1', '"version":2');
    writeFileSync(pathOf(damaged), '{"version":1,"containerId"');
    writeFileSync(pathOf(newer), future);
    mkdirSync(join(node.layout.records, 'killed'));
    writeFileSync(join(node.layout.records, 'killed', 'eth0.json.tmp'), '{');
    for (const lock of [node.layout.lock('lonely'), node.layout.gcLock]) writeFileSync(lock, '');

    expect(outcomes(await node.cleanup('-o', 'json')).sort()).toEqual(['newer', 'set-aside']);
    expect(readdirSync(node.layout.damaged)).toEqual([expect.stringContaining(damaged.id)]);
    expect((await newer.call('ADD')).answer.msg).toContain(`${newer.id}/eth0.json is from a newer release`);
    expect((await newer.call('DEL')).code).toBe(0);
    expect(readFileSync(pathOf(newer), 'utf8')).toBe(future);
    expect(node.leftovers().slice(2)).toEqual([newer.id, newer.id]);
  },
);

describe('from a container', () => {
  // Its own /run, and the host's root at /run/host. A pod that is newer than it isn't mounted in a private copy.
  async function cleanUpFromContainer(node, mount, root = '/run/host') {
    const script = `mkdir -p ${node.directory}/host; mount --rbind / ${node.directory}/host
      mount -t tmpfs run /run; mkdir /run/host; mount --rbind ${node.directory}/host /run/host; ${mount}
      SECRET=token ${EXECUTABLE} cleanup --state-dir ${node.stateDir} --host-root ${root} -o json`;
    return outcomes(await node.site.attempt(['unshare', '--mount', 'sh', '-ec', script]));
  }

  test("nothing is collected without the host's mounts", async () => {
    const { node } = await nodeWithLiveAndDeadPod();
    expect(await cleanUpFromContainer(node, '', '/')).toEqual(['unseen', 'unseen']);
    expect(node.leases()).toHaveLength(2);
  });

  test("delegates run in the host's root with a clean environment, and a pod out of sight is spared", async () => {
    const { node, live } = await nodeWithLiveAndDeadPod();
    node.plugin('spy', { DEL: `echo "secret:$SECRET" >/run/seen-${live.id}` });
    const found = await cleanUpFromContainer(node, `umount /run/host${live.netns}`);
    expect([found.sort(), node.leases()]).toEqual([['collected', 'unseen'], [`${node.subnet}.2`]]);
    expect(readFileSync(node.site.path(`/run/seen-${live.id}`), 'utf8')).toBe('secret:\n');
  });

  test("a path that was unmounted but not removed is garbage where the host's mounts propagate", async () => {
    const node = newNode().define('data');
    const pod = await node.pod();
    await node.site.run(['sh', '-ec', `umount ${pod.netns}; mount --make-shared /run`]);
    const view = (propagation) => ['unshare', '--mount', '--propagation', propagation, EXECUTABLE];
    const flags = ['cleanup', '--state-dir', node.stateDir, '-o', 'json'];
    expect(outcomes(await node.site.attempt([...view('private'), ...flags]))).toEqual(['unseen']);
    expect(outcomes(await node.site.attempt([...view('slave'), ...flags]))).toEqual(['collected']);
    await node.site.run(['mount', '--make-private', '/run']);
  });
});

test("cleanup makes no state directory where there isn't one", async () => {
  const node = newNode();
  rmSync(node.stateDir, { recursive: true });
  expect([(await node.cleanup('--all')).code, existsSync(node.stateDir)]).toEqual([0, false]);
});
