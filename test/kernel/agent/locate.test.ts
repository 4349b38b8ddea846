/** Finding a pod's namespace through libcni's cache. */
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { NetnsLocator } from '../../../src/agent/pods/adoption/locate-netns';
import { parseAddresses } from '../../../src/model/net/address';
import { useCniHost } from '../../support/cni-node';

const newNode = useCniHost();

/** Two namespaces hold the pod's address, so only the cache can tell which is the pod's. */
async function scene(address) {
  const node = newNode();
  const [own, thief] = [await node.sandbox(), await node.sandbox()];
  for (const pod of [own, thief]) await pod.run(`ip address add ${address}/24 dev lo`);
  const root = join(node.directory, 'root');
  const results = join(root, 'var/lib/cni/results');
  mkdirSync(results, { recursive: true });
  symlinkSync(node.site.path('/run'), join(root, 'run'));
  const locator = new NetnsLocator(root);
  return {
    own,
    cache: (text) => writeFileSync(join(results, `k8s-${own.id}-eth0`), text),
    entry: (fields) => JSON.stringify({ containerId: own.id, cniArgs: [['K8S_POD_UID', 'u1']], ...fields }),
    locate: (runtimeUid = 'u1') => locator.locate({ runtimeUid, addresses: parseAddresses([address]) }),
  };
}

test.each([
  ['its netns field', '10.244.1.1', (netns) => ({ netns: `/var${netns}` })],
  ['its result', '10.244.1.2', (sandbox) => ({ result: { interfaces: [{ name: 'veth' }, { sandbox }] } })],
])("an entry leads to its own pod's namespace by %s", async (_, address, fields) => {
  const { own, cache, entry, locate } = await scene(address);
  cache(entry(fields(own.netns)));
  expect(await locate()).toMatchObject({ kind: 'found', containerId: own.id, netns: { path: own.netns } });
  expect(await locate('u2')).toEqual({ kind: 'ambiguous' });
});

test('an entry that was caught half-written is read again', async () => {
  const { own, cache, entry, locate } = await scene('10.244.1.3');
  const text = entry({ netns: own.netns });
  cache(text.slice(0, 20));
  expect(await locate()).toEqual({ kind: 'ambiguous' });
  cache(text);
  expect(await locate()).toMatchObject({ kind: 'found', containerId: own.id });
});

test.each([
  [[{ type: 'bridge' }, { type: 'byway' }], '10.244.1.4', false],
  [[{ type: 'multus' }, { type: 'byway', attach: false }], '10.244.1.5', true],
])(
  'the conflist %j in an entry tells who attached the networks',
  async (plugins, address, attachedByOther) => {
    const { own, cache, entry, locate } = await scene(address);
    cache(entry({ netns: own.netns, config: btoa(JSON.stringify({ plugins })) }));
    expect(await locate()).toMatchObject({ kind: 'found', attachedByOther });
  },
);
