/** Byway as a guest, given what containerd and Multus really passed. The test makes Multus's links. */
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { CNI_PLUGINS } from '../../../build/setup/requirements';
import { useCniHost } from '../../support/cni-node';
import { SERVICE_ADDRESS } from '../../support/cni-sandbox';
import { eventually } from '../../support/eventually';

const newNode = useCniHost();

function captured(name) {
  const read = (extension) =>
    readFileSync(join(__dirname, '../../fixtures/captures', `${name}.${extension}`), 'utf8');
  const lines = read('env').trim().split('\n');
  const env = Object.fromEntries(lines.map((line) => /^(.*?)=(.*)$/.exec(line).slice(1)));
  return { env, config: JSON.parse(read('json')) };
}

function replay(pod, name, keys = {}) {
  const { env, config } = captured(name);
  const here = { CNI_NETNS: env.CNI_NETNS && pod.netns, CNI_PATH: pod.node.cniPath };
  return pod.node.exec({ ...env, ...here }, { ...config, type: 'byway', ...keys });
}

async function podOfMultus(node, links) {
  const pod = await node.sandbox();
  for (const [name, address] of Object.entries(links)) {
    await pod.run(`ip link add ${name} up type veth peer name p-${name}; ip link set p-${name} up
      ip address add ${address}/24 dev ${name}`);
  }
  return pod;
}

/** Answers as the agent does, or never if `answer` gives nothing. */
async function withAgent(node, answer, body, program = () => undefined) {
  const requests = [];
  const server = createServer((socket) => {
    createInterface(socket).once('line', (line) => {
      requests.push(JSON.parse(line));
      const reply = { prepare: answer, program }[requests.at(-1).op]?.(requests.at(-1));
      if (reply) socket.end(JSON.stringify(reply));
    });
  });
  await new Promise((resolve) => server.listen(join(node.stateDir, 'agent.sock'), resolve));
  try {
    await body(requests);
  } finally {
    server.close();
  }
}

const routeOf = (pod, address = SERVICE_ADDRESS) => pod.run(`ip route show ${address}`);

test.concurrent.each(['', '-0.3.1'])("last in containerd's conflist%s", async (suffix) => {
  const node = newNode().define('data').publish('data');
  const pod = await node.sandbox();
  const { env, config } = captured(`containerd/add${suffix}`);
  expect((await replay(pod, `containerd/add${suffix}`)).answer).toEqual(config.prevResult);
  expect(await routeOf(pod)).toMatch(new RegExp(`dev net1 .*src ${node.subnet}.2`));
  const { env: repeated, config: bare } = captured('containerd/del-repeated');
  expect((await node.exec({ ...repeated, CNI_CONTAINERID: env.CNI_CONTAINERID }, bare)).code).toBe(0);
  expect([node.leftovers(), await pod.links()]).toEqual([[], {}]);
});

test.concurrent.each(['', '-0.3.1'])("inside an attachment's conflist%s", async (suffix) => {
  const node = newNode().define('dual-100').publish('dual-100', '192.168.72.9');
  const pod = await podOfMultus(node, { net1: '192.168.72.2' });
  const add = await replay(pod, `multus/in-attachment-add${suffix}`, { network: 'default/dual-100' });
  expect(add.answer).toEqual(captured(`multus/in-attachment-add${suffix}`).config.prevResult);
  expect(await routeOf(pod)).toMatch(/dev net1 .*src 192.168.72.2/);
  expect(node.records()).toMatchObject([{ origin: 'observed', ifname: 'net1' }]);
  await replay(pod, `multus/in-attachment-del${suffix}`);
  expect([node.leftovers(), await routeOf(pod), await pod.links()]).toEqual([
    [],
    '',
    { net1: ['192.168.72.2'] },
  ]);
});

test.concurrent("inside two attachments, each DEL removes only its own network's Services", async () => {
  const node = newNode().define('a').publish('a', '10.1.0.9').publish('b', '10.2.0.9', '10.96.0.51');
  const pod = await podOfMultus(node, { net1: '10.1.0.2', net2: '10.2.0.2' });
  await pod.call('ADD', { network: 'default/a' }, { CNI_IFNAME: 'net1' });
  await pod.call('ADD', { network: 'default/b' }, { CNI_IFNAME: 'net2' });
  expect(await routeOf(pod)).toContain('dev net1');
  await pod.call('DEL', {}, { CNI_IFNAME: 'net1' });
  expect([await routeOf(pod), await routeOf(pod, '10.96.0.51')]).toEqual([
    '',
    expect.stringContaining('dev net2'),
  ]);
});

test.concurrent("after Multus in the node's conflist, with no agent", async () => {
  const node = newNode().define('dual-100').publish('dual-100', '192.168.72.9');
  const pod = await podOfMultus(node, { net1: '192.168.70.5', net2: '192.168.72.3' });
  expect((await replay(pod, 'multus/after-multus-add', { attach: false })).code).toBe(0);
  expect(await routeOf(pod)).toMatch(/dev net2 .*src 192.168.72.3/);
  await replay(pod, 'multus/after-multus-del', { attach: false });
  expect([node.leftovers(), Object.keys(await pod.links())]).toEqual([[], ['net1', 'net2']]);
});

test.concurrent("in Multus's auxiliary chain the agent supplies the annotation", async () => {
  const node = newNode().define('dual-100').publish('dual-100', '192.168.72.9');
  const pod = await podOfMultus(node, { net1: '192.168.70.5', net2: '192.168.72.3' });
  await withAgent(
    node,
    () => ({ missing: [], networks: 'v4-100,dual-100' }),
    async (requests) => {
      expect((await replay(pod, 'multus/auxiliary-add', { attach: false })).answer).toEqual({
        cniVersion: '1.0.0',
      });
      expect(requests[0].pod).toMatchObject({ namespace: 'default', name: 'twonets' });
      await eventually(() =>
        expect(requests.at(-1)).toMatchObject({ op: 'notify', call: { verb: 'ADD', failed: false } }),
      );
    },
  );
  expect(await routeOf(pod)).toContain('dev net2');
  await replay(pod, 'multus/auxiliary-del');
  expect([node.leftovers(), await routeOf(pod)]).toEqual([[], '']);
});

test.concurrent("there, a silent agent doesn't fail ADD: the links are left for it to fill in", async () => {
  const node = newNode();
  const pod = await podOfMultus(node, { net1: '192.168.70.5' });
  await withAgent(
    node,
    () => undefined,
    async () => {
      expect((await replay(pod, 'multus/auxiliary-add', { attach: false })).code).toBe(0);
    },
  );
  expect(node.records().map(({ phase, links }) => [phase, links])).toEqual([['ready', undefined]]);
});

test.concurrent(
  'when it attaches and gets no annotations, it asks the agent or says to try later',
  async () => {
    const node = newNode();
    const pod = await node.sandbox();
    const add = () => pod.call('ADD', { runtimeConfig: {} });
    expect((await add()).answer).toMatchObject({
      code: 11,
      msg: expect.stringContaining('passed no annotations'),
    });
    await withAgent(
      node,
      () => ({ missing: ['default/data'], networks: 'data' }),
      async () => {
        expect((await add()).answer.msg).toBe('NetworkAttachmentDefinition default/data does not exist');
      },
    );
    const fetching = () => (node.define('data'), { missing: [], networks: 'data' });
    await withAgent(node, fetching, async () => expect((await add()).code).toBe(0));
    expect(await pod.links()).toEqual({ net1: [`${node.subnet}.2`] });
  },
);

test.concurrent.each([
  ['it attaches', {}, 'host-local'],
  ['it attaches, and gets no annotations', { runtimeConfig: {} }, 'host-local'],
  ['it attaches with whereabouts, and gets no annotations', { runtimeConfig: {} }, 'whereabouts'],
  ['Multus attaches, and it gets no annotations', { runtimeConfig: {}, attach: false }, undefined],
])('an ADD asks the agent twice, and tells it nothing more, when %s', async (_, config, ipam) => {
  const node = newNode();
  node.plugin('whereabouts', { ADD: `echo "$input" | ${CNI_PLUGINS}/host-local`, DEL: 'true' });
  node.define('data', [{ ...node.macvlan, ipam: { ...node.ipam, type: ipam } }]);
  const pod = await podOfMultus(node, ipam ? {} : { net1: `${node.subnet}.2` });
  await withAgent(
    node,
    () => ({ missing: [], networks: 'data' }),
    async (requests) => {
      expect(await pod.call('ADD', config)).toMatchObject({ code: 0, stderr: '' });
      // Whatever the ADD sent has arrived before this.
      await pod.call('DEL');
      await eventually(() => requests.some(({ call }) => call?.verb === 'DEL'));
      expect(requests.map(({ op }) => op)).toEqual(['prepare', 'program', 'notify']);
      expect(requests[1].status?.addresses).toEqual(
        ipam === 'whereabouts' ? ['10.244.1.2', `${node.subnet}.2`] : undefined,
      );
    },
    () => ({ programmed: true }),
  );
});
