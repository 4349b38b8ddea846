/** Records that go or are damaged under running pods. */
import {
  existsSync,
  mkdirSync,
  readdirSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { Annotation, POD_ANNOTATIONS } from '../../../src/model/api/names';
import { recordPath } from '../../../src/state/records';
import { METRICS_ADDRESS } from '../../lab/byway';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, service, userSlice } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';
import { agentReport, attachedPod, reportOf, runningPod } from '../../support/pod-reports';

let api,
  node,
  backend = 100;
const HOST = ['--host-network', 'default/data:data'];
beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
  await node.site.ip(`address add ${node.subnet}.1/24 dev data`);
  await api.apply([attachment('data', node.macvlan), service('web', { spec: { selector: undefined } })]);
  await node.startAgent(...HOST);
});
afterAll(() => api?.stop());

const recordsOf = (id) => node.records().filter(({ containerId }) => containerId === id);
const pathOf = (pod) => recordPath(node.layout, { containerId: pod.id, ifname: 'eth0' });
const remove = (path) => rmSync(path, { recursive: true, force: true });
const problem = async () => (await agentReport(node))['byway.dev/problem'];

async function knownPod(network = 'data') {
  const pod = await attachedPod(node, network);
  const [address] = (await eventually(() => reportOf(pod))).links[0].addresses;
  return Object.assign(pod, { lease: address });
}

/** Leaves what libcni does in a runtime. */
function cacheAdd(pod, networks = 'data') {
  const directory = node.site.path('/var/lib/cni/results');
  mkdirSync(directory, { recursive: true });
  const entry = {
    containerId: pod.id,
    netns: pod.netns,
    config: btoa(JSON.stringify({ plugins: [{ type: 'bridge' }, { type: 'byway' }] })),
    cniArgs: Object.entries({ K8S_POD_NAMESPACE: 'default', K8S_POD_NAME: pod.id, K8S_POD_UID: pod.uid }),
    capabilityArgs: { [POD_ANNOTATIONS]: { [Annotation.Networks]: networks } },
  };
  writeFileSync(join(directory, `cluster-${pod.id}-eth0`), JSON.stringify(entry));
}

function replace(path, make = (at) => writeFileSync(at, '')) {
  remove(path);
  make(path);
}

async function untilFollows(...runners) {
  const address = `${node.subnet}.${++backend}`;
  await api.apply([userSlice('web', [address])]);
  for (const run of runners)
    await eventually(async () => expect(await run('nft list ruleset')).toContain(address));
}

async function whileFrozen(work) {
  await node.agent.signal('STOP');
  try {
    await work();
  } finally {
    await node.agent.signal('CONT');
  }
}

test.each([
  ['a record is deleted', (pod) => remove(pathOf(pod))],
  ['a record is truncated', (pod) => truncateSync(pathOf(pod), 40)],
  ['a record is garbled', (pod) => writeFileSync(pathOf(pod), '{"version": 1, "phase": 7}')],
  ['records/ is removed', () => remove(node.layout.records)],
  ['locks/ is removed', () => remove(node.layout.locks)],
  ['records/ becomes a file', () => replace(node.layout.records)],
  ["a container's directory becomes a file", (pod) => replace(dirname(pathOf(pod)))],
  [
    'locks/ becomes a file, agent.lock a directory, and a record goes',
    (pod) => {
      replace(node.layout.locks);
      replace(node.layout.agentLock, (path) => mkdirSync(join(path, 'inner'), { recursive: true }));
      remove(pathOf(pod));
    },
  ],
  [
    'the directory is emptied',
    () => readdirSync(node.layout.root).forEach((name) => remove(join(node.layout.root, name))),
  ],
  ['the directory is removed', () => remove(node.layout.root)],
])('%s: the pod and the host go on, and CHECK and DEL work', async (_, lose) => {
  const pod = await knownPod();
  const before = [recordsOf(pod.id), recordsOf('host')];
  await whileFrozen(() => lose(pod));
  await eventually(() => expect([recordsOf(pod.id), recordsOf('host')]).toEqual(before));
  await untilFollows(pod.run.bind(pod), (command) => node.site.run(['sh', '-c', command]));
  expect(await pod.call('CHECK')).toMatchObject({ code: 0 });
  expect(await pod.call('DEL')).toMatchObject({ code: 0, stderr: '' });
  expect(node.leases()).not.toContain(pod.lease);
  expect(await pod.run('nft list tables')).toBe('');
  expect(await node.warnings(pod.id)).toEqual([]);
  // The agent's own files too, for the next pod.
  await eventually(() => [node.layout.agentSocket, node.layout.snapshot].every((path) => existsSync(path)));
});

test('a DEL that the agent never heard of is not undone', async () => {
  // Its delegate leaves the link, so that nothing in the kernel gives the DEL away.
  const keeper = node.plugin('keeper', { ADD: `echo "$input" | $(echo $CNI_PATH | cut -d: -f2)/macvlan` });
  await api.apply([attachment('kept', { ...node.macvlan, ...keeper })]);
  const [pod, witness] = [await knownPod('kept'), await knownPod()];
  const elsewhere = [
    'unshare',
    '--mount',
    'sh',
    '-ec',
    `mount --bind /dev/null ${node.stateDir}/agent.sock; exec $0`,
  ];
  await whileFrozen(async () => {
    const env = { ...pod.env, CNI_COMMAND: 'DEL' };
    expect(
      await node.exec(env, { cniVersion: '1.0.0', name: 'cluster', type: 'byway' }, elsewhere),
    ).toMatchObject({ code: 0 });
    remove(node.layout.records);
  });
  await api.kubectl(['annotate', 'pod', pod.id, 'k8s.v1.cni.cncf.io/networks=kept,', '--overwrite']);
  await eventually(() => expect(recordsOf(witness.id)).toHaveLength(1));
  await untilFollows(witness.run.bind(witness));
  expect(node.records().filter((record) => record.pod?.name === pod.id)).toEqual([]);
  expect(node.calls('DEL')).toHaveLength(1);
  await api.request('DELETE', `/api/v1/namespaces/default/pods/${pod.id}?gracePeriodSeconds=0`);
  await witness.call('DEL');
});

test('a DEL that finds no record leaks nothing', async () => {
  const [told, untold] = [await knownPod(), await knownPod()];
  await whileFrozen(async () => {
    truncateSync(pathOf(told), 0);
    for (const path of [dirname(pathOf(untold)), node.layout.lock(untold.id)]) remove(path);
    for (const pod of [told, untold]) expect(await pod.call('DEL')).toMatchObject({ code: 0 });
    await untold.destroy();
  });
  await eventually(() =>
    expect(node.leases().filter((each) => [told.lease, untold.lease].includes(each))).toEqual([]),
  );
  await eventually(() => expect([...recordsOf(told.id), ...recordsOf(untold.id)]).toEqual([]));
});

test('a DEL that is still owed survives a loss, unless the operator gives it up', async () => {
  const failing = node.plugin('failing', { DEL: 'exit 1' });
  await api.apply([attachment('owed', { plugins: [node.macvlan, failing] })]);
  const [pod, witness] = [await knownPod('owed'), await knownPod()];
  await pod.call('DEL');
  await eventually(async () => (await node.metric('garbage_total{outcome="failed"}')) > 0);
  await untilFollows(witness.run.bind(witness));
  await whileFrozen(() => remove(node.layout.records));
  await eventually(() => expect(recordsOf(pod.id)).toMatchObject([{ phase: 'deleting' }]));
  await whileFrozen(() => remove(dirname(pathOf(pod))));
  await eventually(() => !existsSync(node.layout.lock(pod.id)));
  expect(recordsOf(pod.id)).toEqual([]);
  await witness.call('DEL');
});

test('while a record cannot be written again the pod goes on, and the Lease says so', async () => {
  const pod = await knownPod();
  const directory = `${node.stateDir}/records/${pod.id}`;
  await node.site.run(['mount', '-t', 'tmpfs', '-o', 'ro', 'empty', directory]);
  await eventually(async () => expect(await problem()).toContain("can't be written again"));
  await untilFollows(pod.run.bind(pod));
  await node.site.run(['mount', '-o', 'remount,rw', directory]);
  await eventually(() => expect(recordsOf(pod.id)).toHaveLength(1));
  await eventually(async () => expect(await problem()).toBeUndefined());
  await node.site.run(['umount', '-l', directory]);
  await pod.call('DEL');
});

test('the agent outlives a record that it cannot look at', async () => {
  const pod = await knownPod();
  await whileFrozen(() => replace(pathOf(pod), (path) => symlinkSync('eth0.json', path)));
  await eventually(async () => expect(await problem()).toContain('ELOOP'));
  remove(pathOf(pod));
  await eventually(() => expect(recordsOf(pod.id)).toHaveLength(1));
  await eventually(async () => expect(await problem()).toBeUndefined());
  await pod.call('DEL');
});

test('an agent that stops right after a loss mends it first', async () => {
  const pod = await knownPod();
  remove(pathOf(pod));
  await node.agent.stop();
  expect(recordsOf(pod.id)).toMatchObject([{ origin: 'attached' }]);
  await pod.call('DEL');
  await node.startAgent(...HOST);
});

test('a record that is lost while no agent runs is replaced by adoption, and the loss is told', async () => {
  const pod = await knownPod();
  await node.agent.stop();
  truncateSync(pathOf(pod), 0);
  cacheAdd(pod);
  // Its owner claims the same of a pod that asked for no network.
  const forger = await runningPod(node, undefined, [{ name: 'default/data', interface: 'far-eth0' }]);
  cacheAdd(forger, '');
  const report = JSON.stringify({ uid: forger.uid, links: [], attached: true });
  await api.kubectl([
    'annotate',
    'pod',
    forger.id,
    `${Annotation.PodStatus}=${report}`,
    `${Annotation.Networks}=data`,
  ]);
  await node.startAgent(...HOST);
  await eventually(async () => expect(await node.warnings(forger.id)).toContain('RecordLost'));
  await untilFollows(pod.run.bind(pod));
  await eventually(async () => expect(await node.warnings(pod.id)).toEqual(['RecordLost']));
  await eventually(async () => expect(await problem()).toContain(`lost of default/${pod.id}, whose`));
  expect(await api.kubectl(['get', 'events', '--field-selector', 'reason=RecordLost'])).toContain(pod.lease);
  await pod.destroy();
  await api.request('DELETE', `/api/v1/namespaces/default/pods/${pod.id}?gracePeriodSeconds=0`);
  await eventually(async () => expect(await problem()).toBeUndefined());
});

test('a pod that has neither a record nor a network-status is not told that it started too early', async () => {
  await node.agent.stop();
  const [pod, early] = [await attachedPod(node, 'data'), await runningPod(node, 'data')];
  cacheAdd(pod);
  remove(pathOf(pod));
  await node.startAgent(...HOST);
  await eventually(async () => expect(await node.warnings(pod.id)).toEqual(['RecordLost']));
  await eventually(async () => expect(await node.warnings(early.id)).toEqual(['NetworksNotAttached']));
  await eventually(async () => expect(await problem()).toContain(`lost of default/${pod.id}, whose`));
});

test("an agent in a container follows the node's directory when that is removed from under its mount", async () => {
  const inContainer = `mkdir -p /run/host; mount --rbind / /run/host; mount -t tmpfs own ${node.directory}
    mkdir ${node.stateDir}; mount --bind /run/host${node.stateDir} ${node.stateDir}; exec "$@"`;
  await node.agent.stop();
  await node.agent.start([
    ...['unshare', '--mount', 'sh', '-ec', inContainer, 'sh', node.executable, 'agent', '--node-name', 'n1'],
    ...[
      '--state-dir',
      node.stateDir,
      '--host-root',
      '/run/host',
      '--kubeconfig',
      api.pki.kubeconfig('inside'),
      '--metrics-address',
      METRICS_ADDRESS,
      ...HOST,
    ],
  ]);
  await node.agent.waitUntil(() => node.fetch('/readyz'));
  await untilFollows((command) => node.site.run(['sh', '-c', command]));
  await whileFrozen(() => remove(node.layout.root));
  await eventually(() => recordsOf('host').length === 1 && existsSync(node.layout.agentSocket));
});
