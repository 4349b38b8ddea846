import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { Annotation, Label } from '../../../src/model/api/names';
import { networkPath } from '../../../src/state/snapshot';
import { startControlPlane } from '../../lab/control-plane';
import { Daemon } from '../../lab/daemon';
import { attachment, service, userSlice } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';

let api,
  node,
  serial = 0;
beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
  await node.startAgent();
});
afterAll(() => api?.stop());

/** A network of its own, with one Service and one client. */
async function scene(config = node.macvlan) {
  const name = `net${++serial}`;
  const backend = `${node.subnet}.250`;
  await api.apply([attachment(name, config)]);
  const web = service(name, { network: name, spec: { selector: undefined } });
  await api.apply([web, userSlice(name, [backend])]);
  const path = `/api/v1/namespaces/default/services/${name}`;
  const vip = (await api.get(path)).spec.clusterIP;
  const client = await node.sandbox(name);
  const CNI_ARGS = `K8S_POD_NAMESPACE=default;K8S_POD_NAME=${client.id}`;
  expect(await client.call('ADD', {}, { CNI_ARGS })).toMatchObject({ code: 0, stderr: '' });
  await eventually(async () => (await client.programmed(vip)).rules);
  return { name, path, vip, backend, client };
}

/** Spares a test the wait for the next audit: one comes at once when a pod's object goes. */
async function bringAudit({ id }) {
  await node.podObject(id, { address: '10.244.1.2' });
  await api.request('DELETE', `/api/v1/namespaces/default/pods/${id}?gracePeriodSeconds=0`);
}

const rules = (pod) => pod.run('nft --handle list ruleset');
const untilHas = (pod, text) => eventually(async () => expect(await rules(pod)).toContain(text));
const untilLacks = (pod, text) => eventually(async () => expect(await rules(pod)).not.toContain(text));
const tableOf = async (pod) => (await rules(pod)).split('\n')[0];

test('a change is applied by difference, and a restarted agent rewrites nothing', async () => {
  const { name, client, backend } = await scene();
  await untilHas(client, backend);
  await api.apply([userSlice(name, [`${node.subnet}.251`])]);
  await untilHas(client, `${node.subnet}.251`);

  const table = await tableOf(client);
  await api.apply([userSlice(name, [`${node.subnet}.252`, `${node.subnet}.253`])]);
  await untilHas(client, `${node.subnet}.253`);
  expect(await tableOf(client)).toBe(table);
  expect(await node.metric('programming_duration_seconds_count')).toBeGreaterThan(0);
  expect(await node.metric('plugin_duration_seconds_count{verb="ADD"}')).toBe(1);

  // A refused ADD is a failure, one that asks for nothing is not counted, and neither leaves a lock.
  const failures = () => node.metric('plugin_failures_total{verb="ADD"}');
  expect(await failures()).toBe(0);
  const [blank, garbled, foreign] = [
    await node.sandbox('[]'),
    await node.sandbox('[{'),
    await node.sandbox('other/net'),
  ];
  expect(await blank.call('ADD')).toMatchObject({ code: 0 });
  expect(await garbled.call('ADD')).toMatchObject({ code: 1 });
  expect((await foreign.call('ADD', { namespaceIsolation: true })).stdout).toContain('namespace isolation');
  await eventually(async () => expect(await failures()).toBe(2));
  expect(await node.metric('plugin_duration_seconds_count{verb="ADD"}')).toBe(3);
  await eventually(() => ![blank, garbled, foreign].some(({ id }) => existsSync(node.layout.lock(id))));

  const before = await rules(client);
  await node.startAgent();
  await eventually(async () => (await node.metric('pods')) === 1);
  expect(await rules(client)).toBe(before);
  expect(await client.call('CHECK')).toMatchObject({ code: 0 });

  const lines = node.agent.logs().split('\n').slice(0, -1);
  expect(lines.length).toBeGreaterThan(0);
  for (const line of lines) {
    expect(JSON.parse(line)).toMatchObject({
      level: expect.stringMatching(/^(info|warn|error)$/),
      time: expect.any(String),
      msg: expect.any(String),
    });
  }
});

test("what something else removes comes back, and the pod's own rules and routes stay", async () => {
  const { client, vip, backend } = await scene();
  await untilHas(client, backend);
  await client.run(`nft add table ip own; ip route add ${vip} dev net1 metric 7`);
  // The pod's routes by that link are copied to Byway's table.
  await eventually(async () => expect(await client.run('ip route show table 9800')).toContain(vip));
  await client.run(`ip route delete ${vip} proto 98; nft flush map ip byway backends-0`);
  await bringAudit(client);
  await eventually(async () => expect(await client.run('ip route show proto 98')).toContain(vip));
  await untilHas(client, backend);
  expect(await client.call('CHECK')).toMatchObject({ code: 0 });
  expect(await rules(client)).toContain('table ip own');
  expect(await client.run('ip route show metric 7')).toContain(vip);
  await eventually(async () => expect(await node.metric('repairs_total{what="rules"}')).toBe(1));
});

test('a UDP flow to a backend that left is forgotten', async () => {
  const { name, client, vip, backend } = await scene();
  await untilHas(client, backend);
  await client.run(`bash -c 'echo >/dev/udp/${vip}/80'`);
  expect(await client.run('cat /proc/net/nf_conntrack')).toContain(`src=${backend}`);
  await api.apply([userSlice(name, [`${node.subnet}.251`])]);
  await eventually(
    async () => expect(await client.run('cat /proc/net/nf_conntrack')).not.toContain(`src=${backend}`),
    { timeoutMs: 20_000 },
  );
  await eventually(async () => expect(await node.metric('flows_purged_total')).toBe(1));
});

test("while one section can't be applied, another's flows are still forgotten and its rules restored", async () => {
  const { name, client, vip, backend } = await scene();
  await untilHas(client, backend);
  // The kernel lets nobody else change such a table for as long as its owner runs.
  const owner = new Daemon(node.site, 'owner');
  const script = "exec nft -i < <(echo 'add table ip byway-return { flags owner; chain c { }; }'; sleep 120)";
  await owner.start(['nsenter', `--net=${client.netns}`, 'bash', '-c', script]);
  await untilHas(client, 'flags owner');
  await bringAudit(client);
  await eventually(() => node.agent.logs().includes('EPERM'));

  await client.run(`bash -c 'echo >/dev/udp/${vip}/80'`);
  const flows = () => client.run('cat /proc/net/nf_conntrack');
  expect(await flows()).toContain(`src=${backend}`);
  const counts = () =>
    Promise.all(['flows_purged_total', 'repairs_total{what="rules"}'].map((each) => node.metric(each)));
  const before = await counts();
  await api.apply([userSlice(name, [`${node.subnet}.251`])]);
  await eventually(async () => expect(await flows()).not.toContain(`src=${backend}`), { timeoutMs: 20_000 });
  await client.run('nft delete table ip byway');
  await bringAudit(client);
  await untilHas(client, `${node.subnet}.251`);
  await eventually(async () => expect(await counts()).toEqual(before.map((count) => count + 1)));
  await owner.kill();
});

test('removing the opt-in label, or making the Service an ExternalName, removes every trace', async () => {
  const { path, client, vip } = await scene();
  const traces = () =>
    client.run('nft list ruleset; ip route show table all proto 98; ip rule | grep "proto 98" || true');
  await api.request('PATCH', path, { metadata: { labels: { [Label.ProxyName]: null } } });
  await eventually(async () => expect(await traces()).toBe(''));
  await api.request('PATCH', path, { metadata: { labels: { [Label.ProxyName]: 'multus-proxy' } } });
  await untilHas(client, vip);
  await api.request('PATCH', path, { spec: { type: 'ExternalName', externalName: 'example.com' } });
  await eventually(async () => expect(await traces()).toBe(''));
});

test('a PodNetwork joins attachments in running pods, and its owner decides who may publish', async () => {
  const [first, second] = [await scene(), await scene()];
  const spec = { attachments: [`default/${first.name}`, `default/${second.name}`] };
  await api.apply([
    { apiVersion: 'byway.dev/v1alpha1', kind: 'PodNetwork', metadata: { name: 'joined' }, spec },
  ]);
  await untilHas(first.client, second.vip);
  expect(await (await node.pod(second.name)).programmed(first.vip)).toEqual({ rules: true, route: true });

  const serviceNamespaceSelector = { matchLabels: { trusted: 'yes' } };
  await api.request('PATCH', '/apis/byway.dev/v1alpha1/podnetworks/joined', {
    spec: { serviceNamespaceSelector },
  });
  await untilLacks(first.client, first.vip);
  await api.kubectl(['label', 'namespace', 'default', 'trusted=yes']);
  await untilHas(first.client, first.vip);
});

test('an interface without an address gets no route, and its pod an Event', async () => {
  const { name, vip } = await scene({ type: 'macvlan', master: 'data', ipam: {} });
  const pod = await node.sandbox(name);
  const { metadata } = await node.podObject('bare', { address: '10.244.1.2', networks: name });
  const CNI_ARGS = `K8S_POD_NAMESPACE=default;K8S_POD_NAME=bare;K8S_POD_UID=${metadata.uid}`;
  expect(await pod.call('ADD', {}, { CNI_ARGS })).toMatchObject({ code: 0 });
  expect((await pod.programmed(vip)).route).toBe(false);
  await eventually(async () => expect(await node.warnings('bare')).toEqual(['InterfaceWithoutAddress']));
  expect(await pod.call('CHECK', {}, { CNI_ARGS })).toMatchObject({ code: 0 });

  // The agent wrote network-status, and writes it again if it is edited.
  const path = '/api/v1/namespaces/default/pods/bare';
  const names = async () =>
    JSON.parse((await api.get(path)).metadata.annotations[Annotation.NetworkStatus]).map(
      (entry) => entry.name,
    );
  expect(await names()).toEqual(['cluster', `default/${name}`]);
  await api.request('PATCH', path, { metadata: { annotations: { [Annotation.NetworkStatus]: 'garbled' } } });
  await eventually(async () => expect(await names()).toEqual(['cluster', `default/${name}`]));
});

test('after a lost DEL the agent lets go of the namespace and frees the address', async () => {
  const { name, client } = await scene();
  const [address] = (await client.links()).net1;
  const lease = `${node.ipam.dataDir}/${name}/${address}`;
  expect(readFileSync(lease, 'utf8')).toContain(client.id);
  const collected = () => node.metric('garbage_total{outcome="collected"}');
  const before = await collected();
  await client.destroy();
  await bringAudit(client);
  await eventually(() => !node.records().some(({ containerId }) => containerId === client.id));
  expect(() => readFileSync(lease)).toThrow('ENOENT');
  await eventually(async () => expect(await collected()).toBe(before + 1));
  expect(await node.metric('garbage_total{outcome="failed"}')).toBe(0);
});

test('changing the data plane leaves no old rules', async () => {
  const { client, backend } = await scene();
  await node.startAgent('--backend', 'iptables-legacy');
  await eventually(async () => {
    expect(await client.run('iptables-legacy-save')).toContain(backend);
    expect(await rules(client)).toBe('');
  });
  await node.startAgent();
  await untilHas(client, backend);
  await eventually(async () => expect(await client.run('iptables-legacy-save')).not.toContain('BYWAY'));
});

test('its Lease says that the node is current, and a damaged snapshot is written anew', async () => {
  const { name, vip } = await scene();
  await node.agent.stop();
  const lease = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases/agent-n1';
  expect((await api.get(lease)).spec.holderIdentity).toBe('');
  const stray = networkPath(node.layout, 'default/gone');
  writeFileSync(stray, '{}');
  writeFileSync(networkPath(node.layout, `default/${name}`), 'garbled');
  await node.startAgent();
  expect(await (await node.pod(name)).programmed(vip)).toEqual({ rules: true, route: true });
  expect(() => rmSync(stray)).toThrow('ENOENT');
  await eventually(async () => expect((await api.get(lease)).spec.holderIdentity).toBe('n1'));
  const { metadata } = await api.get(lease);
  expect(metadata.annotations['byway.dev/problem']).toBeUndefined();
  expect(metadata.ownerReferences).toMatchObject([{ kind: 'Node', name: 'n1' }]);
});

test('an agent that serves the host restarts on a disk that takes no new record', async () => {
  const flags = ['--host-network', 'default/unused:data'];
  await node.startAgent(...flags);
  const directory = `${node.stateDir}/records/host`;
  await node.site.run(['mount', '--bind', '-o', 'ro', directory, directory]);
  await node.startAgent(...flags);
  expect(node.records().filter(({ origin }) => origin === 'host')).toHaveLength(1);
  await node.site.run(['umount', directory]);
  await node.startAgent();
  expect(node.records().filter(({ origin }) => origin === 'host')).toEqual([]);
});

test('an agent that starts without the API server takes nothing away, and pods still start', async () => {
  const { name, client, vip, backend } = await scene();
  await untilHas(client, backend);
  const before = await rules(client);
  await api.stopApiServer();
  await node.launchAgent();
  await node.agent.waitUntil(() => node.fetch('/healthz'));
  await expect(node.fetch('/readyz')).rejects.toThrow('503');
  expect(await (await node.pod(name)).programmed(vip)).toEqual({ rules: true, route: true });
  expect(await rules(client)).toBe(before);

  await api.startApiServer();
  await api.apply([userSlice(name, [`${node.subnet}.251`])]);
  await untilHas(client, `${node.subnet}.251`);
});
