import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { networkPath } from '../../../src/state/snapshot';
import { useCniHost } from '../../support/cni-node';
import { eventually } from '../../support/eventually';

const newNode = useCniHost();
const refuse = (msg) => `echo '{"code":7,"msg":"${msg}","details":"said why"}'; exit 1`;
const afterMacvlan = (verbs) => (node) => node.define('bad', [node.macvlan, node.plugin('odd', verbs)]);
// Node itself reserves about 100 MB of data segment. Reading a flood whole would take far more than the rest.
const MEMORY_CAP = ['prlimit', `--data=${250 * 2 ** 20}`];

test.concurrent.each(
  [
    [
      'a missing attachment',
      'data,bad',
      () => {},
      11,
      'NetworkAttachmentDefinition default/bad is not known',
    ],
    ['an unreadable annotation', '[{"name":', () => {}, 100, 'read annotation k8s.v1.cni.cncf.io/networks'],
    ["the primary's interface name", 'data@eth0', () => {}, 100, 'already has an interface eth0'],
    [
      'a config that is no JSON',
      'data,bad',
      (node) => node.define('bad', '{'),
      101,
      'read attachment default/bad',
    ],
    [
      'a plugin that is not there',
      'data,bad',
      (node) => node.define('bad', [{ type: 'nope' }]),
      103,
      'nope is not installed',
    ],
    [
      'a missing master',
      'data,bad',
      (node) => node.define('bad', [{ ...node.macvlan, master: 'nope' }]),
      103,
      'attach default/bad as net2: macvlan ADD',
    ],
    [
      'a delegate that refuses all',
      'data,bad',
      afterMacvlan({ ADD: refuse('no'), DEL: refuse('no') }),
      103,
      'odd ADD: no: said why',
    ],
    [
      'a delegate that crashes',
      'data,bad',
      afterMacvlan({ ADD: 'echo oops >&2; kill -9 $$' }),
      103,
      'killed by SIGKILL: oops',
    ],
    [
      'a result that is no JSON',
      'data,bad',
      afterMacvlan({ ADD: 'echo done' }),
      103,
      'read the result of odd ADD',
    ],
    [
      'a result nested deeply',
      'bad',
      afterMacvlan({ ADD: 'printf "[%.0s" {1..9999}' }),
      103,
      'nested more than 64 deep',
    ],
    [
      'endless output',
      'bad',
      afterMacvlan({ ADD: 'yes >&2 & yes' }),
      103,
      'more than the limit of 1048576 bytes',
    ],
    [
      'an absent kubelet',
      'data',
      (node) => node.define('data', [node.macvlan], { resourceName: 'x/vf' }),
      104,
      'ask the kubelet at',
    ],
    [
      'a gateway off the link',
      [{ name: 'data', 'default-route': ['192.0.2.1'] }],
      () => {},
      100,
      'via 192.0.2.1 on net1',
    ],
    [
      'a request that no plugin honours',
      [{ name: 'bad', ips: ['10.1.0.9'] }],
      (node) =>
        node.define('bad', [node.plugin('odd', { ADD: `echo '{"ips":[{"address":"10.1.0.5/24"}]}'` })]),
      103,
      'asked for 10.1.0.9 and got 10.1.0.5',
    ],
    [
      'a damaged snapshot',
      'data',
      (node) => writeFileSync(networkPath(node.layout, 'default/data'), '{'),
      105,
      'default_data.json is damaged',
    ],
  ].map(([name, ...rest]) => [name, rest]),
)('%s fails ADD by name, and leaves nothing', async (_, [networks, arrange, code, cause]) => {
  const node = newNode().define('data').publish('data');
  arrange(node);
  const pod = await node.sandbox(networks);
  await pod.run('ip link add eth0 up type veth; ip route add default dev eth0');
  const before = await pod.run('ip route; nft list ruleset');
  const failure = { code, msg: expect.stringContaining(cause) };
  expect(await pod.call('ADD', {}, {}, MEMORY_CAP)).toMatchObject({
    code: 1,
    answer: { cniVersion: '1.0.0', ...failure },
  });
  expect([await pod.links(), await pod.run('ip route; nft list ruleset')]).toEqual([{ eth0: [] }, before]);
  expect(node.leftovers()).toEqual([]);
  expect(node.log()).toMatchObject([{ level: 'error', verb: 'ADD', containerId: pod.id, ...failure }]);
});

test.concurrent('endless input is refused under a memory cap', async () => {
  const prefix = [...MEMORY_CAP, 'sh', '-c', 'yes [ | "$0"'];
  const { answer } = await newNode().exec({ CNI_COMMAND: 'ADD' }, '', prefix);
  expect(answer).toMatchObject({
    code: 6,
    msg: expect.stringContaining('larger than the limit of 2097152 bytes'),
  });
});

test.concurrent('a hung delegate is ended at the deadline, with its children', async () => {
  const node = newNode();
  afterMacvlan({ ADD: `sleep 100 & echo $! >${node.directory}/child; wait` })(node);
  const pod = await node.sandbox('bad');
  const { answer } = await pod.call('ADD', { delegateTimeoutSeconds: 4 });
  expect(answer).toMatchObject({ code: 103, msg: expect.stringContaining('odd ADD: ended after 4 s') });
  expect([node.calls('DEL').length, node.leftovers()]).toEqual([1, []]);
  const child = readFileSync(join(node.directory, 'child'), 'utf8').trim();
  await eventually(() => !readdirSync(node.site.path('/proc')).includes(child));
});

test.concurrent('a delegate that outlives a killed plugin holds off clean-up until it ends', async () => {
  const node = newNode();
  const gate = join(node.directory, 'gate');
  writeFileSync(gate, '');
  const late = `kill -9 $PPID; while [ -e ${gate} ]; do sleep 0.02; done; echo "$input" | /usr/lib/cni/host-local`;
  node.define('data', [
    {
      ...node.plugin('late', { ADD: late, DEL: 'echo "$input" | /usr/lib/cni/host-local' }),
      ipam: node.ipam,
    },
  ]);
  const pod = await node.sandbox();
  expect((await pod.call('ADD')).stdout).toBe('');
  await pod.destroy();
  expect(await node.cleanup()).toMatchObject({ code: 1, stdout: expect.stringMatching(/^busy/) });
  const del = pod.call('DEL');
  rmSync(gate);
  expect([(await del).code, node.leftovers()]).toEqual([0, []]);
  expect(readdirSync(join(node.ipam.dataDir, 'data'))).toContain('last_reserved_ip.0');
});

test.concurrent.each([
  ['DEL', (pod) => pod.call('DEL')],
  ['clean-up', (pod) => eventually(async () => (await pod.node.cleanup()).code === 0, { intervalMs: 1000 })],
])('%s ends a delegate that outlives a killed plugin and its deadline', async (_, release) => {
  const node = newNode();
  afterMacvlan({ ADD: `sleep 1000 & echo $! >${node.directory}/child; kill -9 $PPID; wait` })(node);
  const pod = await node.sandbox('bad');
  expect((await pod.call('ADD', { delegateTimeoutSeconds: 8 })).stdout).toBe('');
  await pod.destroy();
  await release(pod);
  expect([node.calls('DEL').length, node.leftovers()]).toEqual([1, []]);
  const child = readFileSync(join(node.directory, 'child'), 'utf8').trim();
  await eventually(() => !readdirSync(node.site.path('/proc')).includes(child));
});

test.concurrent('a delegate can open its standard streams by name', async () => {
  const node = newNode();
  afterMacvlan({ ADD: 'cat /dev/stdin && echo opened >/dev/stdout && echo too >/dev/stderr && exit 9' })(
    node,
  );
  const { answer } = await (await node.sandbox('bad')).call('ADD');
  expect(answer.msg).toContain('odd ADD: too (exit status 9)');
});

test.concurrent.each([
  ['is missing', '/run/netns/absent', 'no network namespace at that path'],
  ['is a plain file', '/etc/passwd', 'no network namespace at that path'],
  ["is the host's", '/proc/1/ns/net', "the host's own namespace"],
  ['is of another kind', '/proc/1/ns/uts', 'EINVAL'],
])('a namespace that %s is an error of the environment', async (_, CNI_NETNS, cause) => {
  const node = newNode().define('data');
  const pod = await node.sandbox();
  const { answer } = await pod.call('ADD', {}, { CNI_NETNS });
  expect([answer.code, answer.msg, node.leftovers()]).toEqual([4, expect.stringContaining(cause), []]);
  expect((await pod.call('CHECK')).answer.code).toBe(3);
});

test.concurrent(
  "a second sandbox with a live one's ID is refused, and its DEL spares the first",
  async () => {
    const node = newNode().define('data');
    const first = await node.pod();
    const second = await node.sandbox('data', { id: first.id });
    expect((await second.call('ADD')).answer).toMatchObject({
      code: 4,
      msg: expect.stringContaining('is in use'),
    });
    expect((await second.call('DEL')).code).toBe(0);
    expect([await first.links(), node.leases()]).toEqual([
      { net1: [`${node.subnet}.2`] },
      [`${node.subnet}.2`],
    ]);

    await first.destroy();
    for (const repeat of [3, 4]) {
      expect((await second.call('ADD')).code).toBe(0);
      expect(node.leases()).toEqual([`${node.subnet}.${repeat}`]);
    }
  },
);

test.concurrent('a late DEL spares the pod that now has its path', async () => {
  const node = newNode().define('data');
  const dead = await node.pod();
  await dead.destroy();
  const heir = await node.sandbox('data', { netns: dead.netns });
  await heir.call('ADD');
  await dead.call('DEL');
  expect([await heir.links(), node.leases()]).toEqual([{ net1: [`${node.subnet}.3`] }, [`${node.subnet}.3`]]);
});

test.concurrent('with the state directory full, ADD changes nothing and DEL still works', async () => {
  const node = newNode();
  await node.site.run(['mount', '-t', 'tmpfs', '-o', 'size=64k', 'state', node.stateDir]);
  const old = await node.define('data').publish('data').pod();
  await node.site.attempt(['cp', '/dev/zero', join(node.stateDir, 'filler')]);
  const pod = await node.sandbox();
  expect((await pod.call('ADD')).answer).toMatchObject({ code: 5, msg: expect.stringContaining('ENOSPC') });
  expect((await old.call('DEL')).code).toBe(0);
  expect([await pod.links(), await old.links(), node.leftovers()]).toEqual([{}, {}, []]);
});
