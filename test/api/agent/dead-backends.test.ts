/** Backends that stop answering while their links stay up. How soon they are avoided is a benchmark's row. */
import { setTimeout as sleep } from 'node:timers/promises';
import { EXECUTABLE } from '../../../build/paths';
import { startControlPlane } from '../../lab/control-plane';
import { Daemon } from '../../lab/daemon';
import { loseFrames, stopLosingFrames } from '../../lab/frame-loss';
import { Host } from '../../lab/host';
import { buildTestImage, probePath } from '../../lab/image';
import { attachment, BACKEND_PORT, service, SERVICE_PORT, userSlice } from '../../lab/manifests';
import { ask, seen, startLoad } from '../../lab/traffic';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';
import { agentReport, attachedPod } from '../../support/pod-reports';

/** Sooner than a kernel with its default timers can give up on a neighbour that it has just heard. */
const SOON = { timeoutMs: 20_000 };

let api,
  node,
  serial = 0;
beforeAll(async () => {
  api = await startControlPlane();
  [node] = await Promise.all([AgentNode.prepare(api), buildTestImage(api.site.directory)]);
  await node.startAgent();
});
afterAll(() => api?.stop());

/** A network of its own, with a Service whose two backends are machines on its switch. */
async function createNetwork({ family = 'IPv4', spec = {} } = {}) {
  const [name, number] = [`lan${++serial}`, serial];
  const at = (host) => (family === 'IPv4' ? `172.20.${number}.${host}` : `fd20:${number}::${host}`);
  const length = family === 'IPv4' ? 24 : 64;
  await node.site.ip(`link add ${name} up type bridge mcast_snooping 0`);
  const ipam = { ...node.ipam, ranges: [[{ subnet: `${at(0)}/${length}` }]] };
  const addresses = [at(201), at(202)];
  await api.apply([
    attachment(name, { type: 'macvlan', master: name, ipam }),
    service(name, { network: name, spec: { selector: undefined, ipFamilies: [family], ...spec } }),
    { ...userSlice(name, addresses), addressType: family },
  ]);
  const backends = await Promise.all(
    addresses.map(async (address, index) => {
      const host = new Host(node.site, `${name}-${index}`);
      await host.powerOn();
      await host.plugIn(name, 'eth0', [`${address}/${length}${family === 'IPv6' ? ' nodad' : ''}`]);
      await new Daemon(host, 'probe').start([host.probe, 'serve', `${BACKEND_PORT}`]);
      return Object.assign(host, { address });
    }),
  );
  const { clusterIP } = (await api.get(`/api/v1/namespaces/default/services/${name}`)).spec;
  const question = { address: clusterIP, port: SERVICE_PORT, timeoutMs: 200 };
  return {
    name,
    addresses,
    backends,
    question,
    async client() {
      const pod = await attachedPod(node, name);
      const enter = (argv) => node.site.enter(['nsenter', `--net=${pod.netns}`, ...argv]);
      const client = Object.assign(pod, { probe: probePath(node.site.directory), enter });
      return client;
    },
    reported: async () =>
      JSON.parse((await agentReport(node))['byway.dev/unreachable'] ?? '[]').flatMap((each) =>
        each.startsWith(`default/${name} `) ? each.split(' ')[1] : [],
      ),
    ejections: () =>
      node.agent
        .logs()
        .split('\n')
        .filter((line) => line.includes("a backend doesn't answer") && line.includes(`"default/${name}"`))
        .length,
  };
}

const silence = (host) => loseFrames(host, 'eth0');
/** An attached pod runs a shell's command line. */
const inPod = (pod) => ({ run: ([program, script]) => pod.run(`${program} '${script}'`) });

async function expectReaches(client, question, addresses) {
  const tally = await ask(client, { ...question, timeoutMs: 950 }, 30);
  expect({ failures: tally.failures, reached: seen(tally, 'address') }).toEqual({
    failures: [],
    reached: addresses,
  });
}
const untilReaches = (...args) => eventually(() => expectReaches(...args));
const untilReported = (network, addresses) =>
  eventually(async () => expect(await network.reported()).toEqual(addresses), SOON);

/** The kernel's word that it has given up on the address, as a pod with NET_ADMIN can fake it. */
const fakeFailure = (pod, address) =>
  pod.run(
    `ip neigh replace ${address} lladdr 02:00:00:00:00:09 dev net1; ip neigh replace ${address} dev net1 nud failed`,
  );

async function explain(...args) {
  const kubeconfig = api.pki.kubeconfig('inside');
  return (await node.site.attempt([EXECUTABLE, 'explain', ...args, '--kubeconfig', kubeconfig])).stdout;
}

test.concurrent.each([
  ['IPv4', 'tcp'],
  ['IPv6', 'udp'],
])(
  'a backend that falls silent is avoided by all pods, until it answers again: %s, %s',
  async (family, protocol) => {
    const network = await createNetwork({ family });
    const { addresses, backends } = network;
    const question = { ...network.question, protocol };
    const [trying, idle] = [await network.client(), await network.client()];
    await untilReaches(trying, question, addresses);
    const load = startLoad(trying, question);
    await silence(backends[1]);
    await untilReported(network, [addresses[1]]);
    for (const client of [trying, idle, await network.client()])
      await untilReaches(client, question, [addresses[0]]);
    expect(await idle.call('CHECK')).toMatchObject({ code: 0 });
    expect(await node.metric('unreachable_backends')).toBeGreaterThan(0);
    const text = await explain(network.name, '--from', idle.id);
    expect(text).toMatch(new RegExp(`${addresses[1]}.* not used`));
    expect(text).toMatch(
      /BackendUnreachable: No answer .* on n1, so new connections from there go to the other/,
    );

    await load.stop();
    await stopLosingFrames(backends[1]);
    await untilReported(network, []);
    await untilReaches(idle, question, addresses);
    expect(network.ejections()).toBe(1);
  },
);

test.concurrent.each([
  ['a UDP flow', {}, { protocol: 'udp', held: true }],
  ['a client with affinity', { sessionAffinity: 'ClientIP' }, {}],
])('%s moves to the backend that answers', async (_, spec, how) => {
  const network = await createNetwork({ spec });
  const client = await network.client();
  await eventually(async () => (await ask(client, network.question)).answers.length === 1);
  const load = startLoad(client, { ...network.question, ...how });
  const { address } = await eventually(() => load.answers[0] ?? false);
  await silence(network.backends.find((backend) => backend.address === address));
  await eventually(() => load.answers.at(-1).address !== address, SOON);
  await load.stop();
});

test.concurrent(
  'attempts that went to the silent backend are forgotten, so that their source ports reach the other',
  async () => {
    const network = await createNetwork();
    const { addresses, backends } = network;
    const question = { ...network.question, timeoutMs: 20 };
    const client = await network.client();
    await untilReaches(client, question, addresses);
    const ejections = await node.metric('backend_ejections_total');
    await silence(backends[1]);
    const load = startLoad(client, { ...question, intervalMs: 10 });
    await untilReported(network, [addresses[1]]);
    expect((await load.stop()).failures.length).toBeGreaterThan(0);
    await eventually(
      async () => expect(await client.run('conntrack -L -p tcp --state SYN_SENT')).toBe(''),
      SOON,
    );
    await expectReaches(client, question, [addresses[0]]);
    expect(await node.metric('backend_ejections_total')).toBeGreaterThan(ejections);

    await stopLosingFrames(backends[1]);
    await untilReaches(client, question, addresses);
  },
);

test.concurrent("a Service's last backends stay in its rules", async () => {
  const network = await createNetwork();
  const { addresses, backends, question } = network;
  const client = await network.client();
  await untilReaches(client, question, addresses);
  const load = startLoad(client, question);
  await Promise.all(backends.map(silence));
  await untilReported(network, addresses);
  await eventually(async () => {
    const rules = await client.run('nft list ruleset');
    for (const address of addresses) expect(rules).toContain(address);
  });
  expect(await explain(network.name, '--from', client.id)).toContain('Broken at step "Reachability"');
  await stopLosingFrames(backends[0]);
  await untilReaches(client, question, [addresses[0]]);
  await load.stop();
});

test.concurrent("neither one pod's broken link nor its lies take a backend from the others", async () => {
  const network = await createNetwork();
  const { addresses, question } = network;
  const [broken, sound] = [await network.client(), await network.client()];
  await untilReaches(sound, question, addresses);
  await loseFrames(inPod(broken), 'net1');
  const load = startLoad(broken, question);
  for (let round = 0; round < 8; round++) {
    await fakeFailure(broken, addresses[0]);
    await load.advance(3);
  }
  await load.stop();
  expect(network.ejections()).toBe(0);
  await expectReaches(sound, question, addresses);
});

test.concurrent('what a pod found while it was alone does not hold for one that joins it', async () => {
  const network = await createNetwork();
  const alone = await network.client();
  await untilReaches(alone, network.question, network.addresses);
  await loseFrames(inPod(alone), 'net1');
  await fakeFailure(alone, network.addresses[0]);
  await untilReported(network, [network.addresses[0]]);
  await untilReaches(await network.client(), network.question, network.addresses);
  await untilReported(network, []);
});

test.concurrent('a pod is no judge of a backend that another reaches by a router', async () => {
  const network = await createNetwork();
  const { addresses, question } = network;
  const [broken, routed] = [await network.client(), await network.client()];
  await routed.run(
    `ip route add ${addresses[0]} via ${addresses[1]}; ip address add fd20::1/64 dev net1 nodad`,
  );
  await eventually(
    async () => (await routed.run('ip route show table all')).split(`${addresses[0]} via`).length > 2,
  );
  await Promise.all([broken, routed].map((pod) => loseFrames(inPod(pod), 'net1')));
  const load = startLoad(broken, question);
  for (const address of addresses) await fakeFailure(broken, address);
  await untilReported(network, [addresses[1]]);
  await load.advance(10);
  await load.stop();
  expect(network.ejections()).toBe(1);
});

test.concurrent(
  'nothing is sent for a pod that is idle, and a link with timers of its own keeps them',
  async () => {
    const network = await createNetwork();
    const tuning = { type: 'tuning', sysctl: { 'net.ipv4.neigh.IFNAME.retrans_time_ms': '2000' } };
    const ipam = { ...node.ipam, ranges: [[{ subnet: '172.21.0.0/24' }]] };
    await api.apply([
      attachment('tuned', { plugins: [{ type: 'macvlan', master: network.name, ipam }, tuning] }),
      service('tuned', { network: 'tuned', spec: { selector: undefined } }),
    ]);
    const tuned = await attachedPod(node, 'tuned');
    const reachableMs = async (pod) =>
      Number(await pod.run('cat /proc/sys/net/ipv4/neigh/net1/base_reachable_time_ms'));
    await eventually(async () => (await tuned.programmed()).rules);
    // The agent takes pods in order, so it has then seen the tuned one too.
    const usual = await network.client();
    await eventually(async () => expect(await reachableMs(usual)).toBe(1200));
    expect(await reachableMs(tuned)).toBe(30_000);

    await untilReaches(usual, network.question, network.addresses);
    await eventually(async () => !/REACHABLE|DELAY|PROBE/.test(await usual.run('ip -4 neigh show dev net1')));
    await usual.run(
      "nft 'table arp seen { chain in { type filter hook input priority 0; arp operation reply counter; }; }'",
    );
    await sleep(3000);
    expect(await usual.run('nft list table arp seen; cat /proc/net/packet')).toMatch(
      /packets 0 [^]*Inode\s*$/,
    );
  },
);

test('no backend goes under 5% loss each way, with false alarms and an agent that stalls', async () => {
  const network = await createNetwork();
  const { addresses, backends } = network;
  const client = await network.client();
  await untilReaches(client, network.question, addresses);
  await Promise.all([
    loseFrames(inPod(client), 'net1', 5),
    ...backends.map((host) => loseFrames(host, 'eth0', 5)),
  ]);
  const load = startLoad(client, { ...network.question, protocol: 'udp', timeoutMs: 20 });
  for (let round = 0; round < 20; round++) {
    for (const address of addresses) await fakeFailure(client, address);
    await load.advance(10);
    if (round % 10 > 0) continue;
    await node.agent.signal('STOP');
    await load.advance(150).finally(() => node.agent.signal('CONT'));
  }
  expect((await load.stop()).failures.length).toBeGreaterThan(0);
  expect(network.ejections()).toBe(0);
});

test("an agent's restart doesn't put a silent backend back, and it is used again when it answers", async () => {
  const network = await createNetwork();
  const { addresses, backends, question } = network;
  const client = await network.client();
  await untilReaches(client, question, addresses);
  const load = startLoad(client, question);
  await silence(backends[1]);
  await untilReported(network, [addresses[1]]);
  await load.stop();

  await node.startAgent();
  await untilReaches(await network.client(), question, [addresses[0]]);
  await expectReaches(client, question, [addresses[0]]);
  await untilReported(network, [addresses[1]]);
  expect(await node.metric('backend_ejections_total')).toBe(0);
  await stopLosingFrames(backends[1]);
  await untilReported(network, []);
  await untilReaches(client, question, addresses);
});

test('--no-avoid-dead-backends leaves the timers alone, and avoids no backend that the last agent did', async () => {
  const earlier = await createNetwork();
  const trying = await earlier.client();
  const load = startLoad(trying, earlier.question);
  await silence(earlier.backends[1]);
  await untilReported(earlier, [earlier.addresses[1]]);
  await load.stop();
  await node.startAgent('--no-avoid-dead-backends');
  await stopLosingFrames(earlier.backends[1]);
  await untilReaches(trying, earlier.question, earlier.addresses);
  await untilReported(earlier, []);

  const network = await createNetwork();
  const client = await network.client();
  await untilReaches(client, network.question, network.addresses);
  expect(Number(await client.run('cat /proc/sys/net/ipv4/neigh/net1/base_reachable_time_ms'))).toBe(30_000);
});

test('with iptables, and with the API server down, a backend is avoided and used again', async () => {
  // The metric counts for the whole node, where earlier tests' sockets may still retransmit to their silent backends.
  for (let number = 1; number <= serial; number++)
    await api.request('DELETE', `/api/v1/namespaces/default/services/lan${number}`);
  await node.startAgent('--backend', 'iptables');
  const network = await createNetwork();
  const { addresses, backends, question } = network;
  const client = await network.client();
  await untilReaches(client, question, addresses);
  await api.stopApiServer();
  try {
    const load = startLoad(client, question);
    await silence(backends[1]);
    await eventually(async () => (await node.metric('unreachable_backends')) === 1, SOON);
    await load.stop();
    await untilReaches(client, question, [addresses[0]]);
    await stopLosingFrames(backends[1]);
    // First, because a source port that was used before may reach the backend while it is still avoided.
    await eventually(async () => expect(await node.metric('unreachable_backends')).toBe(0));
    await untilReaches(client, question, addresses);
    await eventually(async () => expect(await client.run('cat /proc/net/packet')).toMatch(/Inode\s*$/));
  } finally {
    await api.startApiServer();
  }
});
