import * as fs from 'node:fs';
import { isMultusPod, multusKindOfContainer } from '../../../src/model/npwg/multus';
import { PRIMARY } from './node';
import { ThickMultus, ThinMultus } from './other-installers';
import { SharedNode } from './shared-node';

const OWN = 'net.d/00-byway.conflist';
const CALICO = 'net.d/10-calico.conflist';
const UPSTREAM = 'registry.example/k8snetworkplumbingwg';

test.each([
  [{ image: `${UPSTREAM}/multus-cni:v4.3.0-thick` }, 'thick'],
  [
    { image: 'registry.example:5000/net@sha256:00', command: ['/usr/src/multus-cni/bin/multus-daemon'] },
    'thick',
  ],
  [
    { image: 'release@sha256:00', command: ['/bin/bash', '-ec'], args: ['a;\nexec /bin/multus-daemon $OPT'] },
    'thick',
  ],
  [{ image: 'rancher/hardened-multus-thick:v4' }, 'thick'],
  [{ image: `${UPSTREAM}/multus-cni:v4.3.0@sha256:00` }, 'thin'],
  [{ image: 'mirror/net', command: ['/thin_entrypoint'] }, 'thin'],
  [{ image: 'mirror/net', command: ['/entrypoint.sh'], args: ['--multus-conf-file=auto'] }, 'thin'],
  [{ image: `${UPSTREAM}/multus-service:latest`, command: ['/usr/bin/multus-proxy'] }, undefined],
  [
    { image: `${UPSTREAM}/multus-dynamic-networks-controller`, args: ['--socket=/run/multus-daemon'] },
    undefined,
  ],
  [{ image: 'registry.example/multus/whereabouts:thick' }, undefined],
  [{}, undefined],
])('the container %j is %s Multus', (container, kind) => {
  expect(multusKindOfContainer(container)).toBe(kind);
});

test.each([
  ['any-name', 'multus-cni', true, 'Running', true],
  ['any-name', 'multus-cni', false, 'Running', false],
  ['any-name', 'multus-cni', true, 'Failed', false],
  ['multus-thick', 'renamed', true, 'Pending', true],
  ['kube-multus-ds-amd64', 'renamed', true, 'Running', true],
  ['rke2-multus-dhcp', 'plugins', true, 'Running', false],
  ['multus-additional-cni-plugins', 'plugins', true, 'Running', false],
])(
  "a pod of %s with the image %s, hostNetwork %s, %s, is Multus's: %s",
  (name, image, hostNetwork, phase, is) => {
    const metadata = { ownerReferences: [{ kind: 'DaemonSet', name }] };
    expect(isMultusPod({ metadata, spec: { hostNetwork, containers: [{ image }] }, status: { phase } })).toBe(
      is,
    );
  },
);

test('while thick Multus restarts, Byway writes no conflist and stays in the auxiliary chain', async () => {
  const node = new SharedNode();
  const multus = new ThickMultus(node);
  multus.settings = { auxiliaryCNIChainName: 'chain' };
  await node.have(multus, 'start');
  await node.installByway();
  node.output.length = 0;
  await node.have(multus, 'restart');
  expect([node.output, node.list('net.d/chain')]).toEqual([[], ['99-byway.conf']]);
});

describe.each([
  ['thick', ThickMultus, '00-multus.conf'],
  ['thin', ThinMultus, '00-multus.conflist'],
])("%s Multus that took Byway's conflist for the primary's", (_, Multus, file) => {
  async function wrappedNode() {
    const node = new SharedNode();
    const multus = new Multus(node);
    await node.installByway();
    node.stopAgent();
    await node.have(multus, 'start');
    expect(JSON.stringify(node.read(`net.d/${file}`))).toContain('byway');
    return { node, multus };
  }

  async function expectAsWithoutByway(node) {
    const alone = new SharedNode();
    await alone.have(new Multus(alone), 'start');
    expect([node.configs(), node.read(`net.d/${file}`)]).toEqual([
      alone.configs(),
      alone.read(`net.d/${file}`),
    ]);
  }

  test.each([
    ['as it is', () => {}],
    ["with Byway's entry gone, as release 0.1.0 left it", (node) => node.write(OWN, PRIMARY)],
    ['with the file removed by hand', (node) => fs.rmSync(node.path(OWN))],
  ])('is put right without a restart, and stays so after one: %s', async (_, change) => {
    const { node, multus } = await wrappedNode();
    change(node);
    await node.installByway();
    await expectAsWithoutByway(node);
    expect(node.problem).toBeUndefined();
    await node.have(multus, 'restart');
    await expectAsWithoutByway(node);
  });

  test('is put right by an uninstall', async () => {
    const { node } = await wrappedNode();
    await node.uninstallByway();
    await expectAsWithoutByway(node);
    expect(node.list('bin')).not.toContain('byway');
  });

  test.each([
    ['is damaged', '{', 'pod of the primary network'],
    [
      "has Byway's entry",
      { ...PRIMARY, plugins: [{ type: 'calico' }, { type: 'byway' }] },
      "Take Byway's entry out",
    ],
  ])("is left alone while the primary's file %s", async (_, content, cure) => {
    const { node } = await wrappedNode();
    const before = node.read(`net.d/${file}`);
    node.write(CALICO, content);
    await node.installByway();
    expect([node.read(`net.d/${file}`), node.problem]).toEqual([before, expect.stringContaining(cure)]);
    node.write(CALICO, PRIMARY);
    await node.settle();
    await expectAsWithoutByway(node);
  });
});

test('one run both corrects Multus and joins its auxiliary chain', async () => {
  const node = new SharedNode();
  const multus = new ThickMultus(node);
  multus.settings = { auxiliaryCNIChainName: 'chain' };
  await node.install();
  await node.have(multus, 'start');
  await node.install();
  expect(node.list('net.d')).toEqual([
    '00-multus.conf',
    '10-calico.conflist',
    'chain',
    'chain/99-byway.conf',
  ]);
});

test('a config that a person wrote for Multus is never changed', async () => {
  const node = new SharedNode();
  const config = {
    type: 'multus',
    delegates: [{ ...PRIMARY, plugins: [{ type: 'calico' }, { type: 'byway' }] }],
  };
  node.write('net.d/01-multus.conf', config);
  expect((await node.install()).problem).toContain('Give Multus');
  expect(node.read('net.d/01-multus.conf')).toEqual(config);
});
