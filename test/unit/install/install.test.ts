import * as fs from 'node:fs';
import { CniDirectoryWatcher } from '../../../src/install/cni-directory-watcher';
import { Installer } from '../../../src/install/installer';
import { onHost } from '../../../src/install/paths';
import { placementIn, readCniConfigs } from '../../../src/install/cni-configs';
import { eventually } from '../../support/eventually';
import { PRIMARY, ScratchNode, thickMultus } from './node';

const OWN = 'net.d/00-byway.conflist';
const CALICO = 'net.d/10-calico.conflist';

describe('without Multus', () => {
  test("Byway's conflist is the primary's with one more entry, and a second run changes nothing", async () => {
    const node = new ScratchNode();
    const before = fs.statSync(node.path(CALICO));
    const { cniConfigs, problem } = await node.install({ pluginConfig: { namespaceIsolation: true } });

    expect([placementIn(cniConfigs), problem]).toEqual(['conflist', undefined]);
    const entry = { ...node.entry, namespaceIsolation: true };
    expect(node.read(OWN)).toEqual({ ...PRIMARY, plugins: [...PRIMARY.plugins, entry] });
    expect(fs.statSync(node.path(OWN)).mode & 0o777).toBe(0o600);
    expect(fs.statSync(node.path(CALICO)).ctimeMs).toBe(before.ctimeMs);
    expect((await node.install({ pluginConfig: { namespaceIsolation: true } })).done).toEqual([]);
  });

  test('a lone plugin becomes a list of the same name, which sorts first', async () => {
    const lone = { cniVersion: '0.4.0', name: 'lone', type: 'calico' };
    const node = new ScratchNode({
      '00-aws.conf': lone,
      '99-loopback.conf': { type: 'loopback' },
      'A.txt': '',
    });
    const { cniConfigs } = await node.install();
    expect(cniConfigs.files[0].path).toBe(node.path('net.d/0-byway.conflist'));
    expect(cniConfigs.files[0].config).toEqual({
      cniVersion: '0.4.0',
      name: 'lone',
      plugins: [lone, node.entry],
    });
  });

  test('it follows the primary as that comes, changes and goes', async () => {
    const node = new ScratchNode({});
    fs.rmdirSync(node.settings.cniConfDir);
    expect((await node.install()).problem).toContain("has no primary network's config");
    expect(node.list()).not.toContain('net.d');

    fs.mkdirSync(node.settings.cniConfDir);
    const installer = new Installer(node.executable, node.settings);
    const stop = new AbortController();
    const running = new CniDirectoryWatcher(node.settings, async () => void (await installer.sync({}))).run(
      stop.signal,
    );
    try {
      for (const name of ['first', 'second']) {
        node.write(CALICO, { ...PRIMARY, name });
        await eventually(() => expect(node.read(OWN).name).toBe(name));
      }
      fs.rmSync(node.path(CALICO));
      await eventually(() => expect(node.list('net.d')).toEqual([]));
    } finally {
      stop.abort();
      await running;
    }
  });

  test.each(['', '{"cniVersion": "1.0', '[]', 'null', '{"plugins": 3}', '\u001b[2J'])(
    'a primary that reads %j leaves the last good copy',
    async (text) => {
      const node = new ScratchNode();
      await node.install();
      const good = node.read(OWN);
      node.write(CALICO, text);
      expect((await node.install()).problem).toMatch(/^\S+10-calico.conflist can't be used: [ -~]+$/);
      expect(node.read(OWN)).toEqual(good);
    },
  );

  test('what a service mesh appended to our file stays', async () => {
    const node = new ScratchNode();
    await node.install();
    node.write(OWN, { ...PRIMARY, plugins: [...node.read(OWN).plugins, { type: 'istio-cni' }] });
    node.write(CALICO, { ...PRIMARY, plugins: [{ type: 'calico' }] });
    await node.install();
    expect(node.read(OWN).plugins).toEqual([{ type: 'calico' }, node.entry, { type: 'istio-cni' }]);
  });

  test("a plugin that was appended never displaces the primary's own of that type", async () => {
    const node = new ScratchNode();
    const installer = new Installer(node.executable, node.settings);
    await installer.sync({});
    node.write(OWN, { ...PRIMARY, plugins: [...node.read(OWN).plugins, { type: 'portmap', snat: false }] });
    await installer.sync({});
    await installer.sync({});
    expect(node.read(OWN).plugins).toEqual([...PRIMARY.plugins, node.entry]);
  });

  test('a number that JSON cannot write back causes no rewrite', async () => {
    const node = new ScratchNode({
      '10-calico.conflist': JSON.stringify(PRIMARY).replace('{', '{"mtu":-0,'),
    });
    await node.install();
    expect((await node.install()).done).toEqual([]);
  });

  test("a primary's conflist that has Byway already gets no copy", async () => {
    const node = new ScratchNode();
    await node.install();
    node.write(CALICO, { ...PRIMARY, plugins: [...PRIMARY.plugins, { type: 'byway' }] });
    expect(placementIn((await node.install()).cniConfigs)).toBe('conflist');
    expect(node.list('net.d')).toEqual(['10-calico.conflist']);
  });

  test.each([
    [{ '10-old.conflist': { ...PRIMARY, cniVersion: '0.2.0' } }, 'has the cniVersion "0.2.0"'],
    [{ '10-old.conflist': { ...PRIMARY, cniVersion: undefined } }, 'has the cniVersion nothing'],
    [{ '0-a.conflist': PRIMARY }, 'sorts before any name'],
    [{ '10-k3s.conflist': { ...PRIMARY, plugins: [{ type: 'flannel' }] } }, 'Correct --cni-bin-dir'],
  ])('it writes nothing beside %j', async (configs, message) => {
    const node = new ScratchNode(configs);
    const before = node.list();
    expect((await node.install()).problem).toContain(message);
    expect(node.list()).toEqual(before);
  });
});

describe('the binary', () => {
  test('is replaced by rename, so that a running call keeps the old one', async () => {
    const node = new ScratchNode();
    await node.install();
    const running = fs.openSync(node.path('bin/byway'), 'r');
    node.write('release', '#!/bin/sh\n: next\n');
    expect((await node.install()).done).toEqual([`installed ${node.path('bin/byway')}`]);
    expect(fs.readFileSync(running, 'utf8')).toBe('#!/bin/sh\n');
    expect(fs.readFileSync(node.path('bin/byway'), 'utf8')).toContain('next');
    fs.closeSync(running);
  });

  test("that doesn't run on the node is not installed, and no conflist names it", async () => {
    const node = new ScratchNode();
    node.write('release', '#!/lib/absent-loader\n');
    const before = node.list();
    expect((await node.install()).problem).toContain("doesn't run on this node");
    expect(node.list()).toEqual(before);
  });

  test('that failed is not copied again at once', async () => {
    const node = new ScratchNode();
    node.write('release', `#!/bin/sh\nprintf 1 >>${node.path('trials')}\nexit 1\n`);
    const installer = new Installer(node.executable, node.settings);
    expect((await installer.sync({})).problem).toBe((await installer.sync({})).problem);
    expect(node.read('trials')).toBe(1);
  });

  test('stays as it was when its upgrade fails, and the conflist still follows', async () => {
    const node = new ScratchNode();
    await node.install();
    node.write('release', '#!/bin/sh\nexit 1\n');
    node.write(CALICO, { ...PRIMARY, name: 'changed' });
    expect((await node.install()).problem).toContain("doesn't run on this node");
    expect(fs.readFileSync(node.path('bin/byway'), 'utf8')).toBe('#!/bin/sh\n');
    expect(node.read(OWN).name).toBe('changed');
  });

  test('is left out, with every other file, under placement none', async () => {
    const node = new ScratchNode();
    const before = node.list();
    expect(await node.install({ placement: 'none' })).toMatchObject({ done: [], problem: undefined });
    expect(node.list()).toEqual(before);
  });
});

describe('beside Cilium', () => {
  const cilium = { '05-cilium.conflist': { ...PRIMARY, plugins: [{ type: 'cilium-cni' }] } };

  test('it stops once its file has been renamed, and names the setting', async () => {
    const node = new ScratchNode(cilium);
    await node.install();
    fs.renameSync(node.path(OWN), node.path(`${OWN}.cilium_bak`));
    expect((await node.install()).problem).toMatch(/cni\.exclusive=false.*00-byway\.conflist\.cilium_bak/);
    expect(node.list()).not.toContain(OWN);
  });

  test("the cluster's word counts for more than old backups", async () => {
    expect((await new ScratchNode(cilium).install({}, { ciliumExclusive: true })).problem).toContain(
      'cni.exclusive=false',
    );
    const node = new ScratchNode({ ...cilium, '10-flannel.conflist.cilium_bak': PRIMARY });
    expect(placementIn((await node.install({}, { ciliumExclusive: false })).cniConfigs)).toBe('conflist');
  });
});

describe('with Multus', () => {
  const thin = { cniVersion: '0.3.1', name: 'multus-cni-network', type: 'multus', delegates: [PRIMARY] };
  const after = {
    cniVersion: '1.0.0',
    name: 'm',
    plugins: [thickMultus(), { type: 'byway', attach: false }],
  };

  test.each([
    ['thin', thin, 'none', false],
    ['thick', thickMultus(), 'none', true],
    ['followed by Byway', after, 'after-multus', true],
    ['with a chain that is no plain name', thickMultus({ auxiliaryCNIChainName: '../bin' }), 'none', true],
  ])('%s, it installs the binary alone', async (_, multus, placement, thick) => {
    const node = new ScratchNode({ '00-multus.conf': multus, '10-calico.conflist': PRIMARY });
    const { cniConfigs, done, problem } = await node.install({ placement: 'conflist' });
    expect([placementIn(cniConfigs), cniConfigs.multus.thick, problem]).toEqual([
      placement,
      thick,
      undefined,
    ]);
    expect(done).toEqual([
      `installed ${node.path('bin/byway')}`,
      `wrote ${node.path('bin/.byway-state-dir')}`,
    ]);
  });

  test.each([
    [{}, { multus: true }],
    [{ placement: 'multus' }, {}],
  ])('before its file is there, Byway has none either: %j %j', async (settings, hints) => {
    const node = new ScratchNode();
    await node.install();
    expect((await node.install(settings, hints)).problem).toBeUndefined();
    expect(node.list('net.d')).toEqual(['10-calico.conflist']);
  });

  test('it joins the auxiliary chain, and leaves it when that is switched off', async () => {
    const multus = thickMultus({ auxiliaryCNIChainName: 'vendor-cni-chain' });
    const node = new ScratchNode({ '00-multus.conf': multus, '10-calico.conflist': PRIMARY });
    expect(placementIn((await node.install()).cniConfigs)).toBe('auxiliary');
    expect(node.read('net.d/vendor-cni-chain/99-byway.conf')).toEqual({ ...node.entry, attach: false });
    node.write('net.d/00-multus.conf', thickMultus());
    await node.install();
    expect(node.list('net.d')).toEqual(['00-multus.conf', '10-calico.conflist']);
  });

  test("the chain is found beside a primary's file that is elsewhere, through the node's own links", () => {
    const clusterNetwork = '/host/var/run/multus/10-ovn.conf';
    const node = new ScratchNode({
      '00-multus.conf': thickMultus({ clusterNetwork, auxiliaryCNIChainName: 'chain' }),
    });
    node.write('run/multus/10-ovn.conf', PRIMARY);
    fs.mkdirSync(node.path('var'));
    fs.symlinkSync('/run', node.path('var/run'));
    const { auxiliaryDir } = readCniConfigs({ hostRoot: node.root, cniConfDir: '/net.d' }).multus;
    expect(onHost(node.root, auxiliaryDir)).toBe(node.path('run/multus/chain'));
  });
});

test("a file beside the binary names the state directory for as long as that isn't the default", async () => {
  const node = new ScratchNode();
  const pointer = node.path('bin/.byway-state-dir');
  await node.install({ placement: 'none' });
  expect(fs.existsSync(pointer)).toBe(false);
  await node.install();
  await node.install({ stateDir: '/data/byway' });
  expect([fs.readFileSync(pointer, 'utf8'), fs.statSync(pointer).mode & 0o111]).toEqual(['/data/byway\n', 0]);
  expect((await node.install({ stateDir: '/data/byway' })).done).toEqual([]);
  await node.install({ stateDir: '/var/lib/cni/byway' });
  expect(node.list('bin')).toEqual(['byway', 'calico', 'cilium-cni']);
});
