/** On each data plane, today's agent and plugin take over pods that the last release's programmed. */
import { rmSync } from 'node:fs';
import { EXECUTABLE } from '../../build/paths';
import { describeEachDataplane } from '../kernel/proxy/rig/matrix';
import { compiled } from '../kernel/proxy/rig/programs';
import { METRICS_ADDRESS } from '../lab/byway';
import { startControlPlane } from '../lab/control-plane';
import { Daemon } from '../lab/daemon';
import { attachment, BACKEND_PORT, NETWORK, service, SERVICE_PORT, userSlice } from '../lab/manifests';
import { comparableRules } from '../lab/pod-rules';
import { BUILD_TIMEOUT_MS, buildReleaseExecutable, describeWithRelease, RELEASE } from '../lab/release';
import { ask, seen, startLoad } from '../lab/traffic';
import { AgentNode } from '../support/agent-node';
import { eventually } from '../support/eventually';

const BALANCER = '/apis/byway.dev/v1alpha1/loadbalancers/edge';
/** A client behind the gateway, by family. Only a return path leads there. */
const OUTSIDE = ['198.51.100.7', '2001:db8::7'];

let api, node, vips, stickyVip;

const rulesOf = (pod) => comparableRules((script) => pod.run(script));
const getService = (name) => api.get(`/api/v1/namespaces/default/services/${name}`);
const asClient = (pod) => ({
  probe: compiled('probe'),
  enter: (argv) => node.site.enter(['nsenter', `--net=${pod.netns}`, ...argv]),
});

/** A pod that answers on both families, with its `addresses`. */
async function startPod(namespace = 'default') {
  const pod = await node.sandbox(`default/${NETWORK}`);
  // A primary network that leads nowhere.
  await pod.run(`ip link add eth0 up type veth peer name void; ip link set void up
    ip route add default dev eth0; ip -6 route add default dev eth0`);
  const CNI_ARGS = `K8S_POD_NAMESPACE=${namespace};K8S_POD_NAME=${pod.id}`;
  expect(await pod.call('ADD', {}, { CNI_ARGS })).toMatchObject({ code: 0, stderr: '' });
  const server = new Daemon(node.site, pod.id);
  await server.start(['nsenter', `--net=${pod.netns}`, compiled('probe'), 'serve', `${BACKEND_PORT}`]);
  return Object.assign(pod, { server, addresses: (await pod.links()).net1 });
}

function publishBackend({ addresses: [ipv4, ipv6] }) {
  const second = { ...userSlice('web', [ipv6]), addressType: 'IPv6' };
  second.metadata.name = 'web-ipv6';
  return api.apply([userSlice('web', [ipv4]), second, userSlice('sticky', [ipv4])]);
}

/** Writes what the controller would of a balancer with this one gateway, which sends to `pod` as `OUTSIDE`. */
async function publishGateway(gateway, pod) {
  const [{ address: mac }] = JSON.parse(await gateway.run('ip -json link show net1'));
  const { namespace, name, uid } = (await getService('edge')).metadata;
  const ports = [
    { protocol: 'TCP', port: SERVICE_PORT, service: { namespace, name, uid, port: SERVICE_PORT } },
  ];
  const status = {
    network: `default/${NETWORK}`,
    routerID: 1,
    members: [{ name: 'gateway', uid: 'gateway', addresses: gateway.addresses, mac, admitted: true }],
    shares: [{ id: 'edge', type: 'LoadBalancer', addresses: [`${node.subnet}.240`], bandwidth: 0, ports }],
  };
  await api.request('PATCH', `${BALANCER}/status`, { status });
  for (const [index, source] of OUTSIDE.entries()) {
    await gateway.run(`ip address add ${source} dev lo ${index ? 'nodad' : ''}
      ip route add ${pod.addresses[index]} dev net1 src ${source}`);
  }
}

async function startReleasedAgent(dataplane) {
  await node.agent.start([
    ...[
      RELEASE.executable,
      'agent',
      '--node-name',
      'n1',
      '--state-dir',
      node.stateDir,
      '--backend',
      dataplane,
    ],
    ...['--kubeconfig', api.pki.kubeconfig('inside'), '--metrics-address', METRICS_ADDRESS],
  ]);
  await node.agent.waitUntil(() => node.fetch('/readyz'));
}

const untilAnswers = (from, question, address) =>
  eventually(async () => expect((await ask(asClient(from), question)).answers).toMatchObject([{ address }]));

describeWithRelease('from the last release', () => {
  beforeAll(async () => {
    await buildReleaseExecutable();
    api = await startControlPlane();
    node = await AgentNode.prepare(api);
    // The test writes the balancer's status, since there is no node for a gateway pod.
    await new Daemon(api.site, 'controller').stop();
    const ranges = [...node.ipam.ranges, [{ subnet: `${node.subnet6}:/64` }]];
    await api.apply([
      attachment(NETWORK, { ...node.macvlan, ipam: { ...node.ipam, ranges } }),
      service('web', { spec: { selector: undefined, ipFamilyPolicy: 'RequireDualStack' } }),
      service('sticky', { spec: { selector: undefined, sessionAffinity: 'ClientIP' } }),
      service('edge', { spec: { type: 'LoadBalancer', externalTrafficPolicy: 'Local' } }),
      {
        apiVersion: 'byway.dev/v1alpha1',
        kind: 'LoadBalancer',
        metadata: { name: 'edge' },
        spec: { className: 'edge' },
      },
    ]);
    vips = (await getService('web')).spec.clusterIPs.map((address) => ({ address, port: SERVICE_PORT }));
    stickyVip = { address: (await getService('sticky')).spec.clusterIP, port: SERVICE_PORT };
  }, BUILD_TIMEOUT_MS);
  afterAll(() => api?.stop());

  describeEachDataplane((dataplane) => {
    let client, backend, gateway, twin, loads;

    beforeAll(async () => {
      await node.agent.stop();
      rmSync(node.stateDir, { recursive: true });
      node.executable = RELEASE.executable;
      await startReleasedAgent(dataplane);
      [client, backend, gateway] = [await startPod(), await startPod(), await startPod('gateways')];
      await publishBackend(backend);
      await publishGateway(gateway, client);
      const inbound = client.addresses.map((address) => ({ address, port: BACKEND_PORT }));
      const routes = [
        ...vips.map((to, index) => ({
          from: client,
          to,
          address: backend.addresses[index],
          source: client.addresses[index],
        })),
        { from: client, to: stickyVip, address: backend.addresses[0], source: client.addresses[0] },
        ...inbound.map((to, index) => ({ from: gateway, to, address: to.address, source: OUTSIDE[index] })),
      ];
      for (const { from, to, address } of routes) await untilAnswers(from, to, address);
      const kinds = [{ held: true }, { held: true, protocol: 'udp' }, { protocol: 'udp' }, {}];
      loads = routes.flatMap(({ from, to, source }) =>
        kinds.map((kind) => ({
          name: JSON.stringify({ ...to, ...kind }),
          source,
          load: startLoad(asClient(from), { ...to, ...kind, intervalMs: 20, timeoutMs: 5000 }),
        })),
      );
      await Promise.all(loads.map(({ load }) => load.advance()));
    });
    afterAll(async () => {
      await Promise.all((loads ?? []).map(({ load }) => load.stop()));
      await Promise.all([client, backend, gateway, twin].map((pod) => pod?.server.kill()));
    });

    test("the plugin's DEL removes all that the release wrote, with no agent", async () => {
      const [old, bare] = [await node.pod(NETWORK), await node.sandbox(NETWORK)];
      await node.agent.stop();
      node.executable = EXECUTABLE;
      expect(await rulesOf(old)).not.toEqual(await rulesOf(bare));
      expect(await old.call('DEL')).toMatchObject({ code: 0, stderr: '' });
      expect(await rulesOf(old)).toEqual(await rulesOf(bare));
    });

    test('the agent gives an old pod the rules of a new one, and CHECK passes', async () => {
      await node.startAgent('--backend', dataplane);
      twin = await startPod();
      await eventually(async () => expect(await rulesOf(client)).toEqual(await rulesOf(twin)));
      const { nftables, iptables } = await rulesOf(client);
      expect((dataplane === 'nftables' ? nftables : iptables).join()).toContain(backend.addresses[0]);
      expect(await client.call('CHECK')).toMatchObject({ code: 0, stdout: '' });
    });

    test('no request was lost, to a ClusterIP or on a return path', async () => {
      await Promise.all(loads.map(({ load }) => load.advance()));
      for (const { name, source, load } of loads) {
        const tally = await load.stop();
        expect([name, tally.failures, seen(tally, 'source')]).toEqual([name, [], [source]]);
      }
    });

    test('the old pod follows a change of backends', async () => {
      await publishBackend(twin);
      for (const [index, vip] of vips.entries()) await untilAnswers(client, vip, twin.addresses[index]);
      await untilAnswers(client, stickyVip, twin.addresses[0]);
    });
  });
});
