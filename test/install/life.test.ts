/** One cluster's life with Byway, from the first apply to the last file removed. The tests run in order. */
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { buildImage, IMAGE_NAME } from '../../build/container-image';
import { EXECUTABLE, ROOT } from '../../build/paths';
import { AgentReport } from '../../src/model/api/agent-lease';
import {
  Annotation,
  DEFAULT_STATE_DIR,
  GATEWAY_NAMESPACE,
  Label,
  PROXY_NAME,
  SYSTEM_NAMESPACE,
} from '../../src/model/api/names';
import { tour } from '../demo/tour';
import { PLUGIN_ENTRY, PLUGIN_PATH } from '../lab/byway';
import { attempt } from '../lab/command';
import { askingFirst, HOST_LOCAL, pod, service } from '../lab/manifests';
import { CNI_BIN_DIR, CNI_CONF_DIR, PRIMARY_CONFLIST } from '../lab/node-config';
import { Tenant } from '../lab/tenant';
import { seen, startLoad } from '../lab/traffic';
import {
  AGENTS,
  CONTROLLER,
  HIDE_PRIMARY_ADDRESSES,
  installFromImage,
  logsOf,
  MANIFEST,
  rolledOut,
} from '../lab/workloads';
import { addressesOf, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';
import { describeMonitoring } from './monitoring';

jest.setTimeout(240_000);
const OWN_CONFLIST = join(CNI_CONF_DIR, '00-byway.conflist');
const { cluster } = useCluster();
const [n1, n2] = cluster.nodes;

let pristine, early, example, tenant, vip, client, addresses, outside;

const read = (node, path) => fs.readFileSync(node.path(path), 'utf8');
const cniFiles = (node) => ({
  configs: fs
    .readdirSync(node.path(CNI_CONF_DIR))
    .map((name) => [name, read(node, join(CNI_CONF_DIR, name))]),
  plugins: fs.readdirSync(node.path(CNI_BIN_DIR)),
  state: fs.existsSync(node.path(DEFAULT_STATE_DIR)),
});
const kubectl = (...args) => cluster.kubectl(['-n', SYSTEM_NAMESPACE, ...args]);

const own = (kind, spec) => ({ apiVersion: 'byway.dev/v1alpha1', kind, metadata: { name: 'life' }, spec });

beforeAll(() => (pristine = cluster.nodes.map(cniFiles)));

test('pods that ask for networks start without them while no agent runs', async () => {
  // To Byway, a node is new if it is younger than this namespace. The API counts whole seconds.
  const { metadata } = await cluster.request('POST', '/api/v1/namespaces', {
    metadata: { name: SYSTEM_NAMESPACE },
  });
  await eventually(() => Date.now() > Date.parse(metadata.creationTimestamp) + 1000);
  await n2.kubelet.stop();
  await cluster.request('DELETE', '/api/v1/nodes/n2');
  await n2.kubelet.start();
  await cluster.nodesReady();

  early = await Tenant.create(cluster, 'early');
  const spec = { terminationGracePeriodSeconds: 1 };
  const pods = [
    pod('web', { app: 'web', node: 'n2', spec }),
    pod('client', { node: 'n2', networks: HOST_LOCAL, spec }),
    pod('guarded', { app: 'guarded', node: 'n2', spec }),
    pod('older-node', { node: 'n1', spec }),
  ];
  const guarded = service('guarded', { annotations: { [Annotation.Visibility]: 'namespace' } });
  await early.apply(service('web'), guarded, ...pods);
  for (const {
    metadata: { name },
  } of pods)
    expect(await (await early.pod(name)).links()).toEqual(['lo', 'eth0']);
});

test("one apply makes every agent Ready, with its files in place and the primary's untouched", async () => {
  await installFromImage(cluster);
  for (const [index, node] of cluster.nodes.entries()) {
    expect(read(node, PRIMARY_CONFLIST)).toBe(pristine[index].configs[0][1]);
    const primary = JSON.parse(read(node, PRIMARY_CONFLIST));
    expect(JSON.parse(read(node, OWN_CONFLIST))).toEqual({
      ...primary,
      plugins: [...primary.plugins, PLUGIN_ENTRY],
    });
    expect(await node.run([PLUGIN_PATH, 'version'])).toMatch(/^byway /);
    expect(fs.statSync(node.path(DEFAULT_STATE_DIR)).mode & 0o777).toBe(0o700);
    const lease = JSON.parse(await kubectl('get', 'lease', `agent-${node.name}`, '-o', 'json'));
    expect(lease.metadata.annotations[AgentReport.Placement]).toBe('conflist');
  }
});

test('on a new node the agent attaches those pods, unless they would be unfiltered for a moment', async () => {
  await eventually(async () =>
    expect(await early.warnings('web')).toContainEqual({
      reason: 'NetworksNotAttached',
      message: expect.stringMatching(/can't be attached.*early-\d+\/data does not exist/),
    }),
  );
  await early.apply(...early.networkWithBothIpams());
  for (const name of ['web', 'client']) await early.warning(name, 'NetworksAttachedLate');
  const [web, asker] = await Promise.all([early.pod('web'), early.pod('client')]);
  await untilReaches(asker, await early.vip('web'), [await web.address()]);
  expect((await early.pod('web')).networkStatus).toMatchObject([
    { interface: 'eth0', default: true, ips: web.object.status.podIPs.map(({ ip }) => ip) },
    { name: `${early.namespace}/data`, interface: 'net1' },
  ]);
  for (const name of ['guarded', 'older-node']) {
    expect(await early.warning(name, 'NetworksNotAttached')).toContain('Delete the pod');
    expect(await (await early.pod(name)).links()).toEqual(['lo', 'eth0']);
  }

  await early.remove();
  await eventually(async () => expect([...early.leases(), ...(await early.podAddresses())]).toEqual([]));
  await cluster.kubectl(['delete', '--wait=false', 'podnetwork', early.namespace]);
});

test('the controller runs as another user than root, with no capability', async () => {
  const status = await kubectl('exec', CONTROLLER, '--', 'cat', '/proc/1/status');
  expect(status).toMatch(/^Uid:\s+65532\s/m);
  expect(status).toMatch(/^CapBnd:\s+0+$/m);
});

test("the README's example works", async () => {
  const log = jest.spyOn(console, 'log').mockImplementation(() => {});
  example = await Tenant.create(cluster, 'example');
  await tour(cluster, example);
  expect(log.mock.calls.join('\n')).toMatch(/dev net1 +src 192\.0\.2\.\d+/);
  log.mockRestore();
  await example.remove();
});

test("garbage collection from the agent's pod frees a lost lease, and spares pods newer than the agent", async () => {
  tenant = await Tenant.create(cluster, 'life');
  const backends = cluster.nodes.map(({ name }) => pod(`web-${name}`, { app: 'web', node: name }));
  await tenant.apply(
    ...tenant.networkWithBothIpams(),
    service('web'),
    ...backends,
    // Only a DEL frees host-local's leases, so they show whether one ran.
    ...['client', 'lost'].map((name) => pod(name, { node: 'n1', networks: HOST_LOCAL })),
  );
  [vip, client] = await Promise.all([tenant.vip('web'), tenant.pod('client')]);
  addresses = await addressesOf(await tenant.pods('web', 2));
  const lost = await tenant.pod('lost');
  const living = [await client.address()];
  expect(tenant.leases()).toEqual([...living, await lost.address()].sort());

  // Its namespace goes without a DEL. The agent notices when it next has something to tell that pod.
  await n1.run(['ip', 'netns', 'delete', basename(lost.netnsOnNode)]);
  await tenant.apply(service('news'));
  await eventually(() => expect(tenant.leases()).toEqual(living), { timeoutMs: 90_000 });
  await eventually(async () => expect(await logsOf(cluster, 'agent')).toMatch(/garbage: pod life-\d+\/lost/));
  await untilReaches(client, vip, addresses);
  expect(await tenant.podAddresses()).toEqual(addresses);
  await tenant.kubectl('delete', 'pod', 'lost', '--wait=false');
});

test("doctor, run in an agent's pod, finds the node healthy", async () => {
  const doctor = ['byway', 'doctor', '--host-root', '/host', '-o', 'json'];
  expect(JSON.parse(await kubectl('exec', AGENTS, '--', ...doctor))).toMatchObject({ healthy: true });
});

test('doctor --node gives that report on a workstation, with its exit code', async () => {
  const doctor = (...args) => attempt([EXECUTABLE, '--kubeconfig', cluster.kubeconfig, 'doctor', ...args]);
  expect(await doctor('--node', 'n2')).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^Node n2\n[^]*✓ Agent +answers\n[^]* Pods +1 of 1 as planned\n/),
    stderr: '',
  });
  const misled = await doctor('--node', 'n1', '--cni-bin-dir', '/absent', '-o', 'json');
  expect([misled.code, JSON.parse(misled.stdout)]).toMatchObject([2, { node: 'n1', healthy: false }]);
  expect(await doctor('--node', 'n1', '--host-root', '/run')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      /^byway: doctor failed in pod byway-system\/.*: \/run is not where a host's root/,
    ),
  });
});

test('when the primary rewrites its conflist, new pods get the change and their Services', async () => {
  const original = read(n1, PRIMARY_CONFLIST);
  const changed = JSON.parse(original);
  changed.plugins.push({ type: 'tuning', sysctl: { 'net.ipv4.tcp_keepalive_time': '123' } });
  // In place, as a shell's redirection would.
  fs.writeFileSync(n1.path(PRIMARY_CONFLIST), JSON.stringify(changed));
  await eventually(() => expect(read(n1, OWN_CONFLIST)).toContain('tcp_keepalive_time'));

  await tenant.apply(pod('tuned', { node: 'n1', spec: askingFirst(vip) }));
  const tuned = await tenant.pod('tuned');
  expect(await tuned.exec(['cat', '/proc/sys/net/ipv4/tcp_keepalive_time'])).toBe('123\n');
  n1.writeFile(PRIMARY_CONFLIST, original);
  await eventually(() => expect(read(n1, OWN_CONFLIST)).not.toContain('tcp_keepalive_time'));
});

test('under traffic and pod churn, an upgrade loses no connection and fails no pod', async () => {
  const next = {
    name: `${IMAGE_NAME}-next`,
    executable: join(cluster.directory, 'next'),
    archive: join(cluster.directory, 'next.tar'),
  };
  fs.copyFileSync(EXECUTABLE, next.executable);
  fs.appendFileSync(next.executable, 'the next release');
  await buildImage(next);
  await cluster.importImage(next.archive);

  const kinds = ['tcp', 'udp'].flatMap((protocol) => [true, false].map((held) => ({ protocol, held })));
  // Two cores also run the rollout, so an answer may be slow. A lost datagram still shows.
  const loads = kinds.map((kind) => startLoad(client, { ...vip, ...kind, intervalMs: 20, timeoutMs: 5000 }));
  let upgrading = true;
  const churn = cluster.nodes.map(async (node) => {
    let started = 0;
    while (upgrading) {
      const name = `churn-${node.name}-${started++}`;
      await cluster.request(
        'POST',
        `/api/v1/namespaces/${tenant.namespace}/pods`,
        // A new address from Byway would wait for the agent.
        pod(name, { node: node.name, networks: HOST_LOCAL, spec: askingFirst(vip) }),
      );
      await tenant.pod(name);
      await cluster.request('DELETE', `/api/v1/namespaces/${tenant.namespace}/pods/${name}`);
    }
    return started;
  });
  const upgrade = async () => {
    const input = fs.readFileSync(MANIFEST, 'utf8').replaceAll(IMAGE_NAME, next.name);
    await cluster.kubectl(['apply', '-f', '-'], { input });
    await rolledOut(cluster, AGENTS, CONTROLLER);
    // This gets through only once a new controller leads.
    await tenant.apply(service('proof', { spec: { selector: { app: 'web' } } }));
    await untilReaches(client, await tenant.vip('proof'), addresses);
  };
  const [, ...started] = await Promise.all([upgrade().finally(() => (upgrading = false)), ...churn]);

  expect(Math.min(...started)).toBeGreaterThan(1);
  expect(await tenant.warnings()).not.toContainEqual(
    expect.objectContaining({ reason: 'FailedCreatePodSandBox' }),
  );
  for (const [index, load] of loads.entries()) {
    const tally = await load.stop();
    expect({ ...kinds[index], failures: tally.failures }).toEqual({ ...kinds[index], failures: [] });
    expect(seen(tally, 'address')).toHaveLength(kinds[index].held ? 1 : addresses.length);
    expect(seen(tally, 'source')).toEqual([await client.address()]);
  }
  for (const node of cluster.nodes) {
    expect(fs.statSync(node.path(PLUGIN_PATH)).size).toBe(fs.statSync(next.executable).size);
  }
});

test("under the manifest's privileges and policies, a load balancer serves an outside host", async () => {
  const network = `${tenant.namespace}/data`;
  await cluster.apply([
    own('AddressPool', { network, cidrs: [`${tenant.address(224)}/28`] }),
    own('LoadBalancerClass', { network, idleSeconds: 1 }),
  ]);
  const spec = { selector: { app: 'web' }, type: 'LoadBalancer', loadBalancerClass: 'byway.dev/life' };
  await tenant.apply(service('outside', { spec }));
  const host = await cluster.addHost('outsider', [`${tenant.address(210)}/24`]);
  const address = await eventually(
    async () => (await tenant.get('services/outside')).status.loadBalancer.ingress[0].ip,
    { timeoutMs: 90_000 },
  );
  outside = { host, question: { ...vip, address } };
  await untilReaches(host, outside.question, addresses);
});

describeMonitoring(cluster, () => ({ tenant, ...outside }));

test('a load balancer without a Service is retired', async () => {
  await tenant.kubectl('delete', 'service', 'outside');
  await eventually(
    async () =>
      expect(
        await cluster.kubectl(['get', 'pods,loadbalancers', '-n', GATEWAY_NAMESPACE, '-o', 'name']),
      ).toBe(''),
    { timeoutMs: 90_000, intervalMs: 500 },
  );
});

test('after the uninstall step ordinary pods start, and older pods keep their Services', async () => {
  await cluster.kubectl(['apply', '-f', join(ROOT, 'conf/uninstall.yaml')]);
  await eventually(
    async () => {
      const logs = await logsOf(cluster, 'agent');
      for (const name of ['web-n1', 'web-n2'])
        expect(logs).toContain(`waiting for pod ${tenant.namespace}/${name} to end`);
    },
    { timeoutMs: 90_000, intervalMs: 500 },
  );
  for (const [index, node] of cluster.nodes.entries()) {
    expect(cniFiles(node)).toMatchObject({ configs: pristine[index].configs, state: true });
    expect(cniFiles(node).plugins).toContain('byway');
  }

  await tenant.apply(
    ...cluster.nodes.map(({ name }) => pod(`plain-${name}`, { app: 'plain', node: name, networks: null })),
  );
  for (const plain of await tenant.pods('plain', 2)) expect(await plain.links()).toEqual(['lo', 'eth0']);
  await untilReaches(client, vip, addresses);
});

test("once the older pods are gone, their addresses are free and the nodes' directories are as before", async () => {
  expect(tenant.leases()).toEqual([await client.address()]);
  await tenant.kubectl('delete', 'pod', 'client', 'tuned', 'web-n1', 'web-n2', '--grace-period=1');
  await rolledOut(cluster, AGENTS);
  expect(tenant.leases()).toEqual([]);
  expect(cluster.nodes.map(cniFiles)).toEqual(pristine);

  expect(await cluster.kubectl(['get', `podnetwork/${tenant.namespace}`, '-o', 'json'])).toContain(
    'byway.dev/in-use',
  );
  await cluster.kubectl(['delete', 'services', '-A', '-l', `${Label.ProxyName}=${PROXY_NAME}`]);
  await cluster.kubectl(['delete', 'byway', '-A', '--all', '--timeout=60s']);
  await cluster.kubectl(['delete', '-f', MANIFEST, '-f', HIDE_PRIMARY_ADDRESSES, '--timeout=100s']);
  expect(
    await cluster.kubectl(['get', 'namespaces,crds,mutatingadmissionpolicies', '-o', 'name']),
  ).not.toContain('byway');
  expect(cluster.nodes.map(cniFiles)).toEqual(pristine);
});
