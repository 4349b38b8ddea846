import fc from 'fast-check';
import * as fs from 'node:fs';
import { readCniConfigs } from '../../../src/install/cni-configs';
import { CniDirectoryWatcher } from '../../../src/install/cni-directory-watcher';
import { entriesInForce } from '../../../src/install/plugin-entries';
import { eventually } from '../../support/eventually';
import { PRIMARY } from './node';
import { AmbientIstio, ChainingCilium, Istio, Linkerd, OlderIstio } from './other-installers';
import { SharedNode } from './shared-node';

const OWN = '00-byway.conflist';
const CALICO = '10-calico.conflist';
const BASE = ['calico', 'portmap'];

/** A new pod gets the primary's plugins, then each of these once, and every binary is there. */
function expectChain(node, ...types) {
  const chain = node.chain();
  expect([chain.slice(0, 2), chain.slice(2).sort()]).toEqual([BASE, types.sort()]);
  expect(node.missingIn(node.configs()[0])).toEqual([]);
}

/** Uninstalls Byway, and restarts the pods that its output names. */
async function takeBywayOff(node) {
  node.output.length = 0;
  await node.uninstallByway();
  for (const [type, advice] of [
    ['cilium-cni', "Restart this node's Cilium pod"],
    ['istio-cni', 'istio-cni pod is not Ready, restart it'],
  ]) {
    const other = [...node.running].find((each) => each.type === type);
    if (other && node.output.some((line) => line.includes(advice))) await node.have(other, 'restart');
  }
}

/** Only the primary's own pod can clean a file that Istio has left behind. */
async function rewritePrimaryIfAsked(node) {
  if (!node.output.some((line) => line.includes('pod of the primary network'))) return;
  node.write(`net.d/${CALICO}`, PRIMARY);
  await node.settle();
}

describe.each(
  [Linkerd, OlderIstio, Istio, AmbientIstio, ChainingCilium].map((kind) => [kind.name, kind] as const),
)('beside %s', (_, Other) => {
  const orders = ['Byway', 'the other'].flatMap((first) =>
    ['Byway', 'the other'].map((leaves) => [first, leaves]),
  );
  test.each(orders)('%s is installed first, and %s is uninstalled first', async (first, leaves) => {
    for (const [isQuick, restarts] of [
      [true, 0],
      [true, 2],
      [false, 0],
      [false, 2],
    ] as const) {
      const node = new SharedNode(isQuick);
      const before = node.list();
      const other = new Other(node);
      if (first === 'Byway') await node.installByway();
      await node.have(other, 'start');
      await node.installByway();
      for (let count = 0; count < restarts; count++) await node.have(other, 'restart');
      expectChain(node, 'byway', other.type);
      expect([node.configs()[0], node.problem]).toEqual([OWN, undefined]);

      if (leaves === 'Byway') {
        await takeBywayOff(node);
        expectChain(node, other.type);
        await node.have(other, 'stop');
      } else {
        await node.have(other, 'stop');
        expectChain(node, 'byway');
        await node.installByway();
        expectChain(node, 'byway');
        await takeBywayOff(node);
      }
      expectChain(node);
      await rewritePrimaryIfAsked(node);
      expect([node.list(), node.read(`net.d/${CALICO}`), node.waitingFor]).toEqual([before, PRIMARY, []]);
    }
  });
});

test('with all of them coming, restarting and going in any order, pods get each plugin once', async () => {
  const actions = fc.array(fc.tuple(fc.nat(2), fc.boolean()), { minLength: 6, maxLength: 12 });
  const anyIstio = fc.constantFrom(OlderIstio, Istio, AmbientIstio);
  await fc.assert(
    fc.asyncProperty(actions, anyIstio, fc.boolean(), async (steps, AnyIstio, hasCilium) => {
      const node = new SharedNode(false);
      const cilium = new ChainingCilium(node);
      const meshes = [new Linkerd(node), new AnyIstio(node)];
      if (hasCilium) await node.have(cilium, 'start');
      await node.installByway();
      for (const [who, isRestart] of steps) {
        const mesh = meshes[who];
        if (mesh) await node.have(mesh, !node.running.has(mesh) ? 'start' : isRestart ? 'restart' : 'stop');
        else if (isRestart && hasCilium) await node.have(cilium, 'restart');
        else await node.installByway();
        expectChain(node, 'byway', ...[...node.running].map(({ type }) => type));
      }
      await takeBywayOff(node);
      expectChain(node, ...[...node.running].map(({ type }) => type));
    }),
    { seed: 1, numRuns: 60 },
  );
});

describe("Istio's entry that stays in the primary's file after its uninstall", () => {
  async function nodeAfterIstio() {
    const node = new SharedNode();
    const istio = new OlderIstio(node);
    await node.have(istio, 'start');
    await node.installByway();
    await node.have(istio, 'stop');
    return node;
  }

  test('is reported, with the cure', async () => {
    const node = await nodeAfterIstio();
    expect(entriesInForce(readCniConfigs(node.settings)).warnings).toEqual([
      expect.stringMatching(/10-calico.conflist names istio-cni, whose binary is gone.*take the entry out/),
    ]);
  });

  test('is taken out of a conflist that an earlier release put it back in', async () => {
    const node = await nodeAfterIstio();
    node.write(`net.d/${OWN}`, {
      ...PRIMARY,
      plugins: [...node.read(`net.d/${CALICO}`).plugins, node.entry],
    });
    await node.installByway();
    expectChain(node, 'byway');
  });

  test("keeps Byway's conflist, less its entry, through an uninstall", async () => {
    const node = await nodeAfterIstio();
    await node.uninstallByway();
    expect([node.configs(), node.chain()]).toEqual([[OWN, CALICO], BASE]);
    expect(node.waitingFor).toEqual([expect.stringContaining('whose binary is gone')]);
    await rewritePrimaryIfAsked(node);
    expect([node.configs(), node.waitingFor]).toEqual([[CALICO], []]);
  });
});

test("a mesh's entry goes with its binary, also if nobody took it out", async () => {
  const node = new SharedNode();
  const istio = new Istio(node);
  await node.installByway();
  await node.have(istio, 'start');
  node.running.clear();
  fs.rmSync(node.path('bin/istio-cni'));
  await node.settle();
  expectChain(node, 'byway');
});

test('a change in the plugin directory wakes the installer', async () => {
  const node = new SharedNode();
  const stop = new AbortController();
  const watcher = new CniDirectoryWatcher(node.settings, async () => {});
  const wake = jest.spyOn(watcher, 'wake');
  const running = watcher.run(stop.signal);
  fs.rmSync(node.path('bin/portmap'));
  await eventually(() => expect(wake).toHaveBeenCalled()).finally(() => stop.abort());
  await running;
});

test('it withdraws before a conflist that Istio owns, and names the setting', async () => {
  const node = new SharedNode();
  await node.installByway();
  node.write('bin/istio-cni', '');
  node.write('net.d/02-istio-cni.conflist', {
    ...PRIMARY,
    plugins: [...PRIMARY.plugins, { type: 'istio-cni' }],
  });
  await node.settle();
  expect(node.problem).toContain('istioOwnedCNIConfig=false');
  fs.rmSync(node.path('net.d/02-istio-cni.conflist'));
  await node.settle();
  expectChain(node, 'byway');
});

describe("after Cilium has copied Byway's conflist", () => {
  async function copiedNode() {
    const node = new SharedNode();
    const cilium = new ChainingCilium(node);
    await node.installByway();
    await node.have(cilium, 'start');
    return { node, cilium };
  }

  test("changes to the original and to Byway's settings still arrive, and Byway runs last", async () => {
    const { node } = await copiedNode();
    node.write(`net.d/${CALICO}`, { ...PRIMARY, plugins: [{ type: 'calico', mtu: 1400 }] });
    await node.installByway({ pluginConfig: { namespaceIsolation: false } });
    expect(node.read(`net.d/${OWN}`).plugins).toEqual([
      { type: 'calico', mtu: 1400 },
      { type: 'cilium-cni', 'chaining-mode': 'generic-veth' },
      { ...node.entry, namespaceIsolation: false },
    ]);
  });

  test('a half-written original changes nothing', async () => {
    const { node } = await copiedNode();
    node.write(`net.d/${CALICO}`, '{"cniV');
    await node.settle();
    expect([node.configs()[0], node.chain()]).toEqual([OWN, [...BASE, 'cilium-cni', 'byway']]);
  });

  test('an uninstall takes Byway out of new pods at once, and keeps the binary until Cilium has restarted', async () => {
    const { node, cilium } = await copiedNode();
    await node.uninstallByway();
    expectChain(node, 'cilium-cni');
    expect(node.waitingFor).toEqual([
      expect.stringMatching(/05-cilium.conflist.*Restart this node's Cilium pod/),
    ]);
    expect(node.list('bin')).toContain('byway');
    await node.have(cilium, 'restart');
    expect([node.configs(), node.waitingFor]).toEqual([['05-cilium.conflist', CALICO], []]);
  });

  test("an exclusive one doesn't go on copying the renamed file", async () => {
    const { node, cilium } = await copiedNode();
    cilium.exclusive = true;
    await node.have(cilium, 'restart');
    expectChain(node, 'cilium-cni');
    expect(node.list('net.d')).toEqual(['05-cilium.conflist', `${CALICO}.cilium_bak`]);
    expect(node.problem).toContain('cni.exclusive=false');
  });
});
