import { Command } from 'commander';
import * as fs from 'node:fs';
import { addCleanupCommand } from '../../../src/cli/cleanup';
import { addUninstallCommand } from '../../../src/cli/uninstall';
import { uninstall } from '../../../src/install/uninstall';
import { recordInstall } from '../../../src/install/wrong-paths';
import { FileLock } from '../../../src/state/file-lock';
import { writeVersioned } from '../../../src/state/files';
import { StateLayout } from '../../../src/state/layout';
import { attachmentPath } from '../../../src/state/snapshot';
import { PRIMARY, ScratchNode, thickMultus } from './node';

const WITH_IPAM = { type: 'macvlan', ipam: { type: 'byway' } };

/** With the scratch directory as the node's root, where the runtimes' caches are looked for. */
function takeOff(node, options = {}) {
  const paths = { hostRoot: node.root, cniBinDir: '/bin', cniConfDir: '/net.d', stateDir: '/state' };
  return uninstall(paths, { settleMs: 0, ...options });
}

test.each([
  ['conflist', { '10-calico.conflist': PRIMARY }],
  [
    'auxiliary chain',
    { '00-multus.conf': thickMultus({ auxiliaryCNIChainName: 'chain' }), '10-calico.conflist': PRIMARY },
  ],
])('from the %s, with no pod left, the node is as before', async (_, configs) => {
  const node = new ScratchNode(configs);
  const before = node.list();
  expect((await node.install()).done).toHaveLength(3);
  const ofIpam = [
    'freed-addresses.json',
    ...['json', 'json.tmp', 'lock'].map((end) => `addresses/a_b_c.${end}`),
  ];
  for (const file of ['snapshot/node.json', 'plugin.log', 'gc.lock', ...ofIpam])
    node.write(`state/${file}`, '');
  expect((await takeOff(node)).waitingFor).toEqual([]);
  expect(node.list()).toEqual(before);
  expect(await takeOff(node)).toEqual({ done: [], waitingFor: [] });
  expect(node.list()).toEqual(before);
});

describe('the command', () => {
  const RIGHT = { cniBinDir: '/bin', cniConfDir: '/net.d', stateDir: '/state' };

  /** As a DaemonSet runs it, but stopped as soon as it idles. */
  async function command(node, paths = {}) {
    const { cniBinDir, cniConfDir, stateDir } = { ...RIGHT, ...paths };
    let text = '';
    const program = new Command();
    const stdout = { write: (more) => (text += more) };
    addUninstallCommand(program, { stdout, stopSignal: () => AbortSignal.abort() });
    const flags = ['--cni-bin-dir', cniBinDir, '--cni-conf-dir', cniConfDir, '--state-dir', stateDir];
    const more = ['--host-root', node.root, '--done-file', node.path('done')];
    await program.parseAsync(['uninstall', ...flags, ...more], { from: 'user' });
    return text;
  }

  /** Beside the runtime's directories it has those of an earlier one. */
  async function installedNode() {
    const node = new ScratchNode();
    await node.install();
    node.write('net.d/00-byway.conflist', { ...PRIMARY, plugins: [{ type: 'byway', stateDir: '/state' }] });
    node.write('state/snapshot/node.json', '');
    node.write('old/net.d/10-calico.conflist', PRIMARY);
    node.write('old/bin/calico', '');
    return node;
  }

  test.each([
    [{ cniConfDir: '/etc/cni/net.d' }, false, "/etc/cni/net.d has no network's config"],
    [{ cniBinDir: '/opt/cni/bin' }, false, '/opt/cni/bin has neither Byway nor any plugin'],
    [{ stateDir: '/var/lib/cni/byway' }, false, 'keeps its state in /state, not in /var/lib/cni/byway'],
    [{ cniConfDir: '/old/net.d' }, true, 'installed in /bin and /net.d, not in /bin and /old/net.d'],
    [{ cniBinDir: '/old/bin', cniConfDir: '/old/net.d' }, true, 'installed in /bin and /net.d'],
  ])('with %j fails, is not Ready and changes nothing', async (paths, byAgent, cause) => {
    const node = await installedNode();
    if (byAgent) {
      recordInstall({ ...RIGHT, hostRoot: node.root }, true);
      recordInstall({ ...RIGHT, ...paths, hostRoot: node.root }, false);
    }
    const before = node.list();
    await expect(command(node, paths)).rejects.toThrow(cause);
    expect(node.list()).toEqual(before);
  });

  test('fails with another state directory than the one beside the binary, where no conflist names it', async () => {
    const node = await installedNode();
    fs.rmSync(node.path('net.d/00-byway.conflist'));
    node.write('bin/.byway-state-dir', '/state\n');
    await expect(command(node, { stateDir: '/var/lib/cni/byway' })).rejects.toThrow(
      'keeps its state in /state',
    );
  });

  test('with the right paths is Ready, and again on a node that is already clean', async () => {
    const node = new ScratchNode();
    const before = [...node.list(), 'done'].sort();
    await node.install({ placement: 'multus' });
    recordInstall({ ...RIGHT, hostRoot: node.root }, true);
    expect(await command(node)).toBe(
      'removed /bin/byway\nremoved /bin/.byway-state-dir\nremoved the state in /state\nByway is off this node.\n',
    );
    fs.rmSync(node.path('done'));
    expect(await command(node)).toContain("Found no plugin of Byway's in /bin, and no config in /net.d.");
    expect(node.list()).toEqual(before);
  });

  test('is Ready after an agent whose wrong paths let it install nothing, also when it restarts', async () => {
    const node = new ScratchNode();
    const wrong = { cniBinDir: '/opt/cni/bin', cniConfDir: '/etc/cni/net.d' };
    recordInstall({ ...RIGHT, ...wrong, hostRoot: node.root }, false);
    expect(await command(node, wrong)).toContain('removed the state in /state');
    expect(await command(node, wrong)).toContain('Nothing more to remove');
  });

  test.each([
    [['--context', 'prod'], '--context needs --cluster'],
    [['--dry-run'], '--dry-run needs --cluster'],
    [['--cluster', '--state-dir', '/state'], "'--cluster' cannot be used with option '--state-dir"],
  ])('refuses %j', async (flags, message) => {
    const program = new Command().exitOverride().configureOutput({ writeErr: () => {} });
    addUninstallCommand(program, {});
    await expect(program.parseAsync(['uninstall', ...flags], { from: 'user' })).rejects.toThrow(message);
  });
});

test('nothing changes while an agent runs', async () => {
  const node = new ScratchNode();
  await node.install();
  const agent = FileLock.tryTake(node.path('state/agent.lock'));
  const before = node.list();
  expect((await takeOff(node)).waitingFor).toEqual([expect.stringContaining('the agent to stop')]);
  expect(node.list()).toEqual(before);
  agent.release();
});

test("others' files in the state directory stay", async () => {
  const node = new ScratchNode();
  node.write('state/precious', '');
  expect(await takeOff(node)).toEqual({ done: ['left the other files in /state'], waitingFor: [] });
  expect(node.list('state')).toEqual(['precious']);
});

test.each([{ type: 'byway' }, { ...WITH_IPAM, type: 'calico' }])(
  "the binary stays while another's conflist has %j",
  async (plugin) => {
    const node = new ScratchNode({ '10-calico.conflist': { ...PRIMARY, plugins: [plugin] } });
    await node.install();
    expect((await takeOff(node)).waitingFor).toEqual(['Byway to be taken out of /net.d/10-calico.conflist']);
    expect(node.list('bin')).toContain('byway');
  },
);

describe("an attachment with Byway's entry", () => {
  const MULTUS = { '00-multus.conf': thickMultus(), '10-calico.conflist': PRIMARY };
  const fileOf = (node, name) => attachmentPath(new StateLayout(node.path('state')), name);
  const publish = (node, name, ...types) =>
    writeVersioned(fileOf(node, name), {
      network: name,
      config: types.length > 0 ? JSON.stringify({ plugins: types.map((type) => ({ type })) }) : '',
    });

  async function nodeWithAttachments(configs = undefined) {
    const node = new ScratchNode(configs);
    await node.install();
    publish(node, 'infra/covered', 'macvlan', 'byway');
    publish(node, 'infra/plain', 'macvlan');
    publish(node, 'infra/on-disk');
    return node;
  }

  test.each([
    ['an agent has seen it go', (node) => publish(node, 'infra/covered', 'macvlan'), {}],
    ['a person vouches that it has gone', () => {}, { ignoreAttachments: true }],
  ])('keeps the binary under Multus until %s', async (_, change, options) => {
    const node = await nodeWithAttachments(MULTUS);
    expect((await takeOff(node)).waitingFor).toEqual([expect.stringContaining('attachment infra/covered;')]);
    expect(node.list('bin')).toContain('byway');
    change(node);
    expect((await takeOff(node, options)).waitingFor).toEqual([]);
    expect(node.list('bin')).not.toContain('byway');
  });

  test("keeps it too if the entry is its IPAM's", async () => {
    const node = await nodeWithAttachments(MULTUS);
    writeVersioned(fileOf(node, 'infra/covered'), {
      network: 'infra/covered',
      config: JSON.stringify(WITH_IPAM),
    });
    expect((await takeOff(node)).waitingFor).toEqual([expect.stringContaining('attachment infra/covered;')]);
  });

  test('may hide in a damaged file', async () => {
    const node = await nodeWithAttachments(MULTUS);
    fs.writeFileSync(fileOf(node, 'infra/covered'), 'garbled');
    expect((await takeOff(node)).waitingFor).toEqual([expect.stringContaining('attachment infra/covered;')]);
  });

  test('keeps nothing without Multus', async () => {
    expect((await takeOff(await nodeWithAttachments())).waitingFor).toEqual([]);
  });
});

test('a record of a newer release keeps everything but the conflist', async () => {
  const node = new ScratchNode();
  await node.install();
  node.write('state/records/abc/eth0.json', { version: 99 });
  expect((await takeOff(node)).waitingFor).toEqual([expect.stringContaining('from a newer release')]);
  expect(node.list('net.d')).toEqual(['10-calico.conflist']);
  expect(node.list()).toEqual(expect.arrayContaining(['bin/byway', 'state/records/abc/eth0.json']));
});

test('a damaged record keeps the binary until cleanup has set it aside, and neither calls that success', async () => {
  const node = new ScratchNode();
  await node.install();
  node.write('state/records/abc/eth0.json', '{');
  const waitingFor = [expect.stringMatching(/eth0.json is damaged.*release its addresses by hand/)];
  expect((await takeOff(node)).done.join()).not.toContain('released');
  expect(await takeOff(node)).toEqual({ done: [], waitingFor });

  const program = new Command();
  addCleanupCommand(program, { stdout: { write: () => {} }, stopSignal: () => new AbortController().signal });
  const cleanup = program.parseAsync(['cleanup', '--state-dir', node.path('state')], { from: 'user' });
  await expect(cleanup).rejects.toThrow("release a damaged record's addresses by hand");
  expect((await takeOff(node)).waitingFor).toEqual([]);
});

describe('an ordinary pod that started under our conflist', () => {
  async function nodeWithPod(cache, cached = undefined) {
    const node = new ScratchNode();
    await node.install();
    const config = Buffer.from(cached ?? fs.readFileSync(node.path('net.d/00-byway.conflist'))).toString(
      'base64',
    );
    const cniArgs = [
      ['K8S_POD_NAME', 'dns'],
      ['K8S_POD_NAMESPACE', 'kube-system'],
    ];
    node.write(`${cache}/k8s-abc-eth0`, { containerId: 'abc', config, cniArgs, netns: '/run/netns/abc' });
    node.write(`${cache}/half-written`, '{"kind');
    node.write('run/netns/abc', '');
    return node;
  }

  test('keeps nothing under containerd', async () => {
    expect((await takeOff(await nodeWithPod('var/lib/cni/results'))).waitingFor).toEqual([]);
  });

  test.each([
    ['CRI-O', 'var/lib/cni/results'],
    ['Multus', 'var/lib/cni/multus/results'],
  ])('keeps the binary under %s, whose DEL will call it', async (runtime, cache) => {
    const node = await nodeWithPod(cache);
    if (runtime === 'CRI-O') node.write('run/crio/crio.sock', '');
    expect((await takeOff(node)).waitingFor).toEqual(['pod kube-system/dns to end']);
    expect(node.list('bin')).toContain('byway');
    fs.rmSync(node.path('run/netns/abc'));
    expect((await takeOff(node)).done).toEqual(['removed /bin/byway', 'removed /bin/.byway-state-dir']);
  });

  test("keeps it under Multus if only its attachment's IPAM is Byway", async () => {
    const node = await nodeWithPod('var/lib/cni/multus/results', JSON.stringify(WITH_IPAM));
    expect((await takeOff(node)).waitingFor).toEqual(['pod kube-system/dns to end']);
  });
});
