import { join } from 'node:path';
import { buildImage, IMAGE_ARCHIVE } from '../../build/container-image';
import { EXECUTABLE, ROOT } from '../../build/paths';
import { GATEWAY_NAMESPACE } from '../../src/model/api/names';
import { attempt } from '../lab/command';
import { Frr } from '../lab/frr';
import { everyKind, HELD_PORTS, holdConnections, serveHeld } from '../lab/held-connections';
import { heldServices } from '../lab/manifests';
import { Tenant } from '../lab/tenant';
import { useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { cluster } = useCluster();
const tenant = new Tenant(cluster, 'routed');
const gatewayPods = new Tenant(cluster, GATEWAY_NAMESPACE);

/** Those of the example. */
const EXAMPLE = join(ROOT, 'conf/examples/bgp.yaml');
const [CLASS, ROUTER, PASSWORD] = ['vlan20', '198.18.20.1', 'change-me'];
const far = (host) => [`203.0.114.${host}/24`, `2001:db8:21::${host}/64`];
const ROLLOUT = { timeoutMs: 90_000 };

let router, client, servers, held, addresses;

const byway = async (...args) =>
  (await attempt([EXECUTABLE, ...args, '--kubeconfig', cluster.kubeconfig])).stdout;
const balancer = async () =>
  (await cluster.get('/apis/byway.dev/v1alpha1/loadbalancers')).items.find(
    ({ spec }) => spec.className === CLASS,
  );
const patchClass = (spec) =>
  cluster.request('PATCH', `/apis/byway.dev/v1alpha1/loadbalancerclasses/${CLASS}`, { spec });

/** Waits until there are this many, and the router has a path by each. */
function gateways(count) {
  return eventually(async () => {
    const { members } = (await balancer()).status;
    expect(members.map(({ bgp }) => bgp.announcing)).toEqual(Array(count).fill(true));
    for (const [index, address] of addresses.entries())
      expect(await router.nextHopsTo(address)).toEqual(members.map((each) => each.addresses[index]).sort());
    return members;
  }, ROLLOUT);
}

async function eventsOn({ metadata }, reason) {
  const { items } = await cluster.get(
    `/api/v1/events?fieldSelector=involvedObject.uid=${metadata.uid},reason=${reason}`,
  );
  return items.map(({ message }) => message);
}

beforeAll(async () => {
  await cluster.addBridge('br-routed');
  const host = await cluster.addHost('bgp-router', [`${ROUTER}/24`, '2001:db8:18:20::1/64']);
  client = await cluster.addHost('bgp-client', far(2), 'br-routed');
  await host.plugIn('br-routed', 'eth1', far(1));
  await host.forward();
  await client.ip(...far(1).map((address) => `route add default via ${address.split('/')[0]}`));
  const options = { asn: 64500, gatewayASN: 64501, listen: ['198.18.20.0/24'], password: PASSWORD };
  [router] = await Promise.all([
    Frr.start(host, options),
    buildImage().then(() => cluster.importImage(IMAGE_ARCHIVE)),
  ]);

  await cluster.kubectl(['apply', '-f', EXAMPLE]);
  await tenant.apply(...heldServices('held', CLASS, CLASS, { selector: { app: 'web' } }));
  servers = await Promise.all(
    (await tenant.pods('web', 2)).map((backend) => serveHeld(backend, backend.name)),
  );
  [addresses] = await Promise.all(['held-cluster', 'held-local'].map((name) => tenant.published(name)));
  await gateways(2);
  held = await holdConnections(client, everyKind(addresses, 10));
}, 400_000);

afterAll(async () => {
  await Promise.all([held, ...(servers ?? [])].map((each) => each?.stop()));
  await cluster.kubectl(['delete', '--wait=false', '-f', EXAMPLE]);
  await cluster.kubectl(['delete', '--wait=false', 'loadbalancer', '--all']);
  await Promise.all([router?.host, client].map((machine) => machine?.kill()));
});

test("the example's Service answers behind the router, and to a pod", async () => {
  const [pod] = await tenant.pods('web', 2);
  for (const address of await tenant.published('web')) {
    const url = `http://${address.includes(':') ? `[${address}]` : address}/`;
    for (const from of [client, pod]) expect(await from.run(['curl', '-sSm', '5', url])).toMatch(/^web-/);
  }
});

test('status and explain show each session, and nothing shows the password', async () => {
  await eventually(async () => {
    const status = await byway('status', '-n', 'routed');
    for (const { name, node } of await gateways(2))
      expect(status).toMatch(new RegExp(`^${name} +${node} +${ROUTER} +IPv4,IPv6 +Up +Established$`, 'm'));
  });
  const explained = await byway('explain', 'routed/web');
  expect(explained.match(/BGP peer 198.18.20.1, Established, IPv4 and IPv6, with BFD/g)).toHaveLength(2);
  expect(explained).toContain('answer, and their links are up');

  const [{ name }] = await gateways(2);
  const shown = await cluster.kubectl(['get', 'lb,lbclass,pods,leases,events', '-A', '-o', 'json']);
  expect(shown + (await gatewayPods.kubectl('logs', name))).not.toContain(PASSWORD);
});

test('four gateways each get 15 to 35% of 2,000 connections, and scaling keeps those that are open', async () => {
  await patchClass({ gateway: { replicas: 4 } });
  const pods = await Promise.all((await gateways(4)).map(({ name }) => gatewayPods.pod(name)));
  await held.expectKept();

  const script = `add table inet count; add chain inet count syn { type filter hook forward priority 9; };
    add rule inet count syn tcp flags == syn counter`;
  for (const pod of pods) await pod.run(['nft', script]);
  const many = await holdConnections(client, [
    { address: addresses[0], port: HELD_PORTS.Cluster, kind: 'idle', count: 2000 },
  ]);
  for (const pod of pods) {
    const count = Number(/packets (\d+)/.exec(await pod.run(['nft', 'list', 'table', 'inet', 'count']))[1]);
    expect(count).toBeGreaterThan(300);
    expect(count).toBeLessThan(700);
  }

  await patchClass({ gateway: { replicas: 2 } });
  expect((await gateways(2)).map(({ node }) => node).sort()).toEqual(['n1', 'n2']);
  await Promise.all([held.expectKept(), many.expectKept()]);
  await many.stop();
});

test('a wrong AS reaches one gateway only and gets an Event, and mending it replaces both', async () => {
  const before = (await gateways(2)).map(({ name }) => name);
  const peer = { peerAddress: ROUTER, passwordSecret: { name: 'vlan20-router' } };
  await patchClass({ bgp: { peers: [{ ...peer, peerASN: 64999 }] } });
  const object = await balancer();
  const [message] = await eventually(async () => {
    const found = await eventsOn(object, 'BgpWrongASN');
    return found.length > 0 && found;
  }, ROLLOUT);
  expect(message).toMatch(/^The BGP session with 198.18.20.1 from n[12] fails, as the router's AS isn't/);
  expect(await byway('explain', 'routed/web')).toMatch(
    /not announcing\n.*BGP peer 198.18.20.1, WrongPeerASN/,
  );
  expect(await router.nextHopsTo(addresses[0])).toHaveLength(1);
  await held.expectKept();

  await patchClass({ bgp: { peers: [{ ...peer, peerASN: 64500 }], communities: ['64500:200'] } });
  await eventually(async () => (await gateways(2)).every(({ name }) => !before.includes(name)), ROLLOUT);
  await held.expectKept();
}, 240_000);

test('sessions need no API server, and a peer that is down gets an Event', async () => {
  const [{ name }] = await gateways(2);
  const pod = await gatewayPods.pod(name);
  await cluster.stopApiServer();
  try {
    const inPod = `ip netns pids "$(basename ${pod.netnsOnNode})"`;
    await pod.node.run([
      'sh',
      '-c',
      `for pid in $(${inPod}); do ! grep -qx byway /proc/$pid/comm || kill -KILL $pid; done`,
    ]);
    for (const paths of [1, 2])
      await eventually(async () => (await router.nextHopsTo(addresses[0])).length === paths, ROLLOUT);
    await held.expectKept();
  } finally {
    await cluster.startApiServer();
  }

  await router.configure('neighbor gateways shutdown');
  await eventually(async () => {
    const object = await balancer();
    expect(object.status.conditions).toContainEqual(
      expect.objectContaining({ type: 'Ready', reason: 'BgpPeerDown' }),
    );
    expect(await eventsOn(object, 'BgpPeerDown')).not.toEqual([]);
  }, ROLLOUT);
  await router.configure('no neighbor gateways shutdown');
  await gateways(2);
  await held.expectKept();
}, 240_000);

test('a class can drop bgp, and take it up with more gateways than nodes in one edit', async () => {
  const { bgp } = (await cluster.get(`/apis/byway.dev/v1alpha1/loadbalancerclasses/${CLASS}`)).spec;
  await patchClass({ bgp: null });
  await eventually(async () => {
    const { members } = (await balancer()).status;
    expect(members.map((each) => each.bgp)).toEqual([undefined, undefined]);
  }, ROLLOUT);

  await patchClass({ bgp, gateway: { replicas: 4 } });
  expect((await gateways(4)).map(({ node }) => node).sort()).toEqual(['n1', 'n1', 'n2', 'n2']);
}, 240_000);
