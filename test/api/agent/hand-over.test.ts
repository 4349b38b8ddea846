/** ADD asks the agent twice, and lends it the container's lock. Here one of them fails in between. */
import { readFileSync } from 'node:fs';
import { Annotation } from '../../../src/model/api/names';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, service } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';

let api,
  node,
  serial = 0;
beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
});
afterEach(() => node.agent.kill());
afterAll(() => api?.stop());

const signalAgent = (name) => `kill -${name} $(cat ${node.site.directory}/agent.pid)`;

/** A Service that the agent has seen, and a sandbox whose last delegate runs `command`. */
async function scene(command) {
  const name = `net${++serial}`;
  const saboteur = node.plugin(name, { ADD: `${command}; echo "$input" | /usr/lib/cni/tuning` });
  const network = attachment(name, { plugins: [node.macvlan, saboteur] });
  await api.apply([network, service(name, { network: name, spec: { selector: undefined } })]);
  const vip = (await api.get(`/api/v1/namespaces/default/services/${name}`)).spec.clusterIP;
  await node.startAgent();
  return { vip, pod: await node.sandbox(name) };
}

/** It queues for the lock, and so gets it the moment that it is lent. */
const takeLock = () =>
  `(setsid flock ${node.stateDir}/locks/$CNI_CONTAINERID sleep 100 3>&- </dev/null >/dev/null 2>&1 &)`;

test('the agent programs the pod once, after the delegates, and counts the ADD', async () => {
  const { pod, vip } = await scene(`nsenter --net=$CNI_NETNS nft list tables >${node.directory}/tables`);
  expect(await pod.call('ADD')).toMatchObject({ code: 0, stderr: '' });
  expect(await pod.programmed(vip)).toEqual({ rules: true, route: true });
  expect(readFileSync(`${node.directory}/tables`, 'utf8')).toBe('');
  expect(await node.metric('applies_total{how="whole"}')).toBe(1);
  expect(await node.metric('plugin_duration_seconds_count{verb="ADD"}')).toBe(1);
  expect(await pod.run('nft list chain ip byway check-link-0')).toContain('oif "net1" accept');
  expect(await pod.call('CHECK')).toMatchObject({ code: 0, stderr: '' });
});

test('an ADD that fails leaves nothing, and is counted', async () => {
  const { pod, vip } = await scene('exit 1');
  expect(await pod.call('ADD')).toMatchObject({ code: 1 });
  expect([await pod.links(), await pod.programmed(vip)]).toEqual([{}, { rules: false, route: false }]);
  await eventually(() => expect(node.leftovers()).not.toContain(pod.id));
  await eventually(async () => (await node.metric('plugin_failures_total{verb="ADD"}')) === 1);
});

test.each([
  ['is killed', () => signalAgent('KILL')],
  ['freezes', () => signalAgent('STOP')],
  ["freezes with the container's lock", () => `${signalAgent('STOP')}; ${takeLock()}`],
])('when the agent %s during ADD, the plugin installs the Services', async (_, command) => {
  const { pod, vip } = await scene(command());
  expect(await pod.call('ADD')).toMatchObject({ code: 0, stderr: '' });
  expect(await pod.programmed(vip)).toEqual({ rules: true, route: true });
});

test('an agent that is frozen from the start leaves a sound pod when it wakes', async () => {
  const { pod, vip } = await scene('true');
  await node.agent.signal('STOP');
  expect(await pod.call('ADD')).toMatchObject({ code: 0, stderr: '' });
  expect(await pod.programmed(vip)).toEqual({ rules: true, route: true });
  await node.agent.signal('CONT');
  await eventually(async () => (await node.metric('plugin_duration_seconds_count{verb="ADD"}')) === 1);
  expect(await pod.call('CHECK')).toMatchObject({ code: 0 });
});

test('an agent that freezes before it can program the pod still writes network-status when it wakes', async () => {
  const { pod, vip } = await scene(signalAgent('STOP'));
  await node.podObject(`pod-${pod.id}`, { address: '10.244.1.2' });
  const path = `/api/v1/namespaces/default/pods/pod-${pod.id}`;
  const CNI_ARGS = `K8S_POD_NAMESPACE=default;K8S_POD_NAME=pod-${pod.id}`;
  expect(await pod.call('ADD', {}, { CNI_ARGS })).toMatchObject({ code: 0, stderr: '' });
  await node.agent.signal('CONT');
  await eventually(async () =>
    expect((await api.get(path)).metadata.annotations[Annotation.NetworkStatus]).toContain('net1'),
  );
  expect(await pod.programmed(vip)).toEqual({ rules: true, route: true });
  expect(await pod.call('CHECK')).toMatchObject({ code: 0 });
});

test('a DEL that gets the lent lock is not undone by the ADD', async () => {
  const { pod, vip } = await scene(signalAgent('STOP'));
  const add = pod.call('ADD');
  await eventually(() => node.records().some(({ containerId }) => containerId === pod.id));
  await Promise.all([add, pod.call('DEL')]);
  expect([await pod.links(), await pod.programmed(vip)]).toEqual([{}, { rules: false, route: false }]);
  expect(node.leftovers()).not.toContain(pod.id);
  expect(node.calls('DEL').filter(({ CONTAINERID }) => CONTAINERID === pod.id)).toHaveLength(1);
});
