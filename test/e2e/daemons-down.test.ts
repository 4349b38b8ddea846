import { PLUGIN_ENTRY, PLUGIN_PATH } from '../lab/byway';
import { askingFirst, HOST_LOCAL, pod, service } from '../lab/manifests';
import { seen, startLoad } from '../lab/traffic';
import { addressesOf, sample, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { cluster, byway, newTenant } = useCluster();
const [agent] = byway.agents;

let tenant, vip, client, addresses;

beforeAll(async () => {
  tenant = await newTenant('outage');
  const backends = ['n1', 'n2'].map((node) => pod(`web-${node}`, { app: 'web', node }));
  await tenant.apply(
    ...tenant.networkWithBothIpams(),
    service('web'),
    ...backends,
    pod('client', { node: 'n1' }),
  );
  [vip, client] = await Promise.all([tenant.vip('web'), tenant.pod('client')]);
  addresses = await addressesOf(await tenant.pods('web', 2));
  await untilReaches(client, vip, addresses);
});

afterEach(() => Promise.all([byway.startAll(), cluster.resetBackOffAfterOutage()]));
afterAll(() => cluster.kubectl(['delete', '--wait=false', 'podnetwork', tenant.namespace]));

/** Runs `disturb` under new and held connections of both protocols, and expects that none is lost. */
async function expectNoLoss(disturb) {
  const kinds = ['tcp', 'udp'].flatMap((protocol) => [true, false].map((held) => ({ protocol, held })));
  const loads = kinds.map((kind) => startLoad(client, { ...vip, ...kind }));
  const flow = () => Promise.all(loads.map((load) => load.advance()));
  await flow();
  await disturb(flow);
  await flow();
  for (const [index, load] of loads.entries()) {
    const tally = await load.stop();
    expect({ ...kinds[index], failures: tally.failures }).toEqual({ ...kinds[index], failures: [] });
    expect(seen(tally, 'address')).toHaveLength(kinds[index].held ? 1 : addresses.length);
    expect(seen(tally, 'source')).toEqual([await client.address()]);
  }
}

test('with the agent down a new pod with another IPAM starts and has its Services, and the agent then catches up', async () => {
  // A snapshot may lag the kernel, until a pod's start asks for it.
  await tenant.apply(pod('early', { node: 'n1' }));
  await tenant.pod('early');
  await agent.kill();

  const spec = askingFirst(vip);
  await tenant.apply(service('late'), pod('late', { app: 'late', node: 'n1', networks: HOST_LOCAL, spec }));
  const late = await tenant.pod('late');
  expect(seen(await sample(late, vip), 'address')).toEqual(addresses);
  expect(late.networkStatus).toEqual([]);
  expect(await tenant.warnings('late')).not.toContainEqual(
    expect.objectContaining({ reason: 'FailedCreatePodSandBox' }),
  );

  await agent.start();
  const address = await late.address();
  await eventually(async () => {
    expect((await tenant.pod('late')).networkStatus).toMatchObject([
      { name: 'cluster', interface: 'eth0', default: true },
      { name: `${tenant.namespace}/${HOST_LOCAL}`, interface: 'net1', ips: [address] },
    ]);
  });
  for (const asker of [client, late]) await untilReaches(asker, await tenant.vip('late'), [address]);
});

test("with the agent down a pod keeps Byway's address in a new sandbox, and a new pod waits for one", async () => {
  await tenant.apply(pod('remade', { node: 'n1', spec: { terminationGracePeriodSeconds: 1 } }));
  const remade = await tenant.pod('remade');
  const address = await remade.address();
  await agent.kill();

  await tenant.apply(pod('waiting', { node: 'n1', spec: askingFirst(vip) }));
  const again = await remade.remakeSandbox();
  expect(await again.address()).toBe(address);
  expect(seen(await sample(again, vip), 'address')).toEqual(addresses);
  expect(await tenant.warning('waiting', 'FailedCreatePodSandBox')).toMatch(
    /agent is not answering.*The pod starts once/,
  );

  await agent.start();
  const waiting = await tenant.pod('waiting');
  expect(await tenant.podAddresses()).toContain(await waiting.address());
});

test("with the API server down a pod with another IPAM starts, and one with Byway's once it is back", async () => {
  const node = cluster.node('n1');
  const spec = { terminationGracePeriodSeconds: 1 };
  await cluster.stopApiServer();
  const other = tenant.addStaticPod(node, pod('other-ipam', { networks: HOST_LOCAL, spec }));
  const own = tenant.addStaticPod(node, pod('own-ipam', { spec }));
  try {
    try {
      expect(seen(await sample(await other.started(), vip), 'address')).toEqual(addresses);
      await node.kubelet.waitUntil(
        () => /own-ipam.*can record its address in the API/.test(node.kubelet.logs()),
        {
          timeoutMs: 45_000,
        },
      );
    } finally {
      await cluster.startApiServer();
    }
    const started = await own.started();
    expect(await tenant.podAddresses()).toContain(await started.address());
    expect(seen(await sample(started, vip), 'address')).toEqual(addresses);
  } finally {
    for (const each of [other, own]) each.remove();
  }
});

describe.each([
  ['up', async () => {}],
  ['frozen', () => agent.signal('STOP')],
  ['down', () => agent.kill()],
])('with the agent %s, a pod that asks for no network', (state, disturb) => {
  afterEach(async () => agent.isRunning && (await agent.signal('CONT')));

  test('gets its prevResult back and is unchanged', async () => {
    await disturb();
    await tenant.apply(pod(`plain-${state}`, { node: 'n1', networks: null }));
    const plain = await tenant.pod(`plain-${state}`);

    const prevResult = { cniVersion: '1.0.0', ips: [{ address: '10.244.1.99/24' }], unknown: { kept: true } };
    const runtimeConfig = { 'io.kubernetes.cri.pod-annotations': { 'kubernetes.io/config.source': 'api' } };
    const input = JSON.stringify({
      ...PLUGIN_ENTRY,
      cniVersion: '1.0.0',
      name: 'cluster',
      runtimeConfig,
      prevResult,
    });
    const env = {
      CNI_COMMAND: 'ADD',
      CNI_CONTAINERID: 'plain',
      CNI_NETNS: plain.netnsOnNode,
      CNI_IFNAME: 'eth0',
      CNI_PATH: '/opt/cni/bin',
      CNI_ARGS: `K8S_POD_NAMESPACE=${tenant.namespace};K8S_POD_NAME=${plain.name}`,
    };
    expect(JSON.parse(await plain.node.run([PLUGIN_PATH], { input, env }))).toEqual(prevResult);

    expect(await plain.links()).toEqual(['lo', 'eth0']);
    expect(await plain.run(['nft', 'list', 'ruleset'])).toBe('');
    expect(await plain.run(['ip', 'route', 'show', 'table', 'all'])).not.toContain(vip.address);
    expect((await tenant.pod(plain.name)).networkStatus).toEqual([]);
    expect(plain.node.records().filter((record) => record.pod?.name === plain.name)).toEqual([]);
  });
});

test('stopping, killing and restarting the agents and the controller under load loses nothing', async () => {
  await expectNoLoss(async (flow) => {
    for (const end of ['stop', 'kill']) {
      await Promise.all([byway.controller, ...byway.agents].map((daemon) => daemon[end]()));
      await flow();
      await byway.startAll();
      await flow();
    }
    // A change gets through only once the new controller leads and the new agent has synced.
    await tenant.apply(service('proof', { spec: { selector: { app: 'web' } } }));
    await untilReaches(client, await tenant.vip('proof'), addresses);
  });
});

test("an agent that restarts while it can't reach the API server leaves its pods' Services alone", async () => {
  const node = cluster.node('n1');
  await expectNoLoss(async (flow) => {
    await node.cutFromApi();
    try {
      await agent.restart();
      await agent.waitUntil(() => agent.fetch('/healthz'));
      await flow();
    } finally {
      await node.reconnectToApi();
    }
    await agent.ready();
  });
});
