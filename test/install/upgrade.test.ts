/** The upgrade from the last release, under traffic, by the steps of CHANGELOG.md. The tests run in order. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { IMAGE_NAME } from '../../build/container-image';
import { EXECUTABLE } from '../../build/paths';
import { RUNTIME_CACHE } from '../../src/install/libcni-cache';
import { Annotation, GATEWAY_NAMESPACE } from '../../src/model/api/names';
import { PLUGIN_PATH } from '../lab/byway';
import { attempt } from '../lab/command';
import { NETWORK, pod, service, SERVICE_PORT } from '../lab/manifests';
import { CNI_BIN_DIR } from '../lab/node-config';
import { comparableRules } from '../lab/pod-rules';
import { BUILD_TIMEOUT_MS, buildReleaseImage, describeWithRelease, RELEASE } from '../lab/release';
import { Tenant } from '../lab/tenant';
import { seen, startLoad } from '../lab/traffic';
import { installFromImage } from '../lab/workloads';
import { addressesOf, sample, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

jest.setTimeout(240_000);
const { cluster } = useCluster();
const FAMILIES = [4, 6] as const;
const DUAL_STACK = { ipFamilyPolicy: 'RequireDualStack' };
const PROTOCOLS = ['tcp', 'udp'] as const;
const OUTSIDE_HOST = 210;
const PATIENT = { timeoutMs: 90_000, intervalMs: 500 };

/** `shop` has the backends and the balancer. `guest` has a network of its own, and a client that is on both. */
let shop, guest;
let web, edge, db, client, host;
/** The balancer's addresses, by family. */
let external;
/** Each ClusterIP load, with what it should see. */
const flows = [];
let affinityLoads, balancerLoads, resentBefore;

const oldPods = () => [...web, ...edge, db, client];
const clientPod = (name) => pod(name, { node: 'n1', networks: `${shop.namespace}/${NETWORK}, ${NETWORK}` });
const vipOf = (tenant, name, family = 4) => tenant.vip(name, FAMILIES.indexOf(family));
const rulesOf = (each) => comparableRules((script) => each.run(['sh', '-ec', script]));
const own = (kind, spec) => ({ apiVersion: 'byway.dev/v1alpha1', kind, metadata: { name: 'edge' }, spec });

async function createWorkloads() {
  [shop, guest] = [await Tenant.create(cluster, 'shop'), await Tenant.create(cluster, 'guest')];
  const network = `${shop.namespace}/${NETWORK}`;
  // The release has no IPAM.
  await Promise.all([shop.apply(shop.hostLocalNetwork(FAMILIES)), guest.apply(guest.hostLocalNetwork())]);
  await cluster.apply([
    own('AddressPool', { network, cidrs: [`${shop.address(224)}/28`, `${shop.address(1000, 6)}/120`] }),
    own('LoadBalancerClass', { network }),
  ]);
  const balanced = { type: 'LoadBalancer', loadBalancerClass: 'byway.dev/edge' };
  await shop.apply(
    service('web', { spec: DUAL_STACK }),
    service('sticky', { spec: { ...DUAL_STACK, selector: { app: 'web' }, sessionAffinity: 'ClientIP' } }),
    service('edge', { spec: { ...DUAL_STACK, ...balanced, externalTrafficPolicy: 'Local' } }),
    ...['web', 'edge'].flatMap((app) => ['n1', 'n2'].map((node) => pod(`${app}-${node}`, { app, node }))),
  );
  await guest.apply(service('db'), pod('db', { app: 'db', node: 'n2' }), clientPod('client'));
  [web, edge, db, client, host] = await Promise.all([
    shop.pods('web', 2),
    shop.pods('edge', 2),
    guest.pod('db'),
    guest.pod('client'),
    cluster.addHost('outsider', [`${shop.address(OUTSIDE_HOST)}/24`, `${shop.address(OUTSIDE_HOST, 6)}/64`]),
  ]);
  external = await eventually(async () => {
    const [first, second] = (await shop.get('services/edge')).status.loadBalancer.ingress;
    return { 4: first.ip, 6: second.ip };
  }, PATIENT);
}

/** Starts new and held connections of both protocols from a pod's link to a ClusterIP. */
async function startFlows(from, link, vip, backends, family) {
  const [source, addresses] = [await from.address(link, family), await addressesOf(backends, family)];
  await untilReaches(from, vip, addresses);
  for (const protocol of PROTOCOLS) {
    for (const held of [true, false]) {
      // Two cores also run the rollout, so an answer may be slow. A lost datagram still shows.
      const load = startLoad(from, { ...vip, protocol, held, intervalMs: 25, timeoutMs: 5000 });
      const name = `${held ? 'held' : 'new'} ${protocol} from ${from.name} to ${vip.address}`;
      flows.push({ name, load, source, backendCount: held ? 1 : addresses.length });
    }
  }
}

/** How many SYNs each ClusterIP client has sent a second time, which is how TCP hides a lost one. */
function resentSyns() {
  return Promise.all(
    [client, ...edge].map(async (each) => {
      const shown = await each.run(['nstat', '--ignore', '--noupdate', '--zeros', 'TcpExtTCPSynRetrans']);
      return `${each.name}: ${/TCPSynRetrans +(\d+)/.exec(shown)[1]}`;
    }),
  );
}

async function expectBalancerToServe(backends) {
  for (const family of FAMILIES) {
    for (const protocol of PROTOCOLS) {
      const question = { address: external[family], port: SERVICE_PORT, protocol };
      const tally = await untilReaches(host, question, await addressesOf(backends, family));
      expect(seen(tally, 'source')).toEqual([shop.address(OUTSIDE_HOST, family)]);
    }
  }
}

/** The images of the gateway pods. Throws unless all are admitted members of the balancer. */
async function gatewayImages() {
  const { items: pods } = await cluster.get(`/api/v1/namespaces/${GATEWAY_NAMESPACE}/pods`);
  const [{ status }] = (await cluster.get('/apis/byway.dev/v1alpha1/loadbalancers')).items;
  expect(status.members.map(({ name, admitted }) => [name, admitted]).sort()).toEqual(
    pods.map(({ metadata }) => [metadata.name, true]),
  );
  return pods.map(({ spec }) => spec.containers[0].image);
}

/** Calls the node's plugin with what the runtime kept of the pod's ADD. */
function check({ node, object }) {
  const { containerId } = node.records().find((record) => record.pod?.uid === object.metadata.uid);
  const file = readdirSync(node.path(RUNTIME_CACHE)).find((name) => name.endsWith(`${containerId}-eth0`));
  const cached = JSON.parse(readFileSync(node.path(join(RUNTIME_CACHE, file)), 'utf8'));
  const { name, cniVersion, plugins } = JSON.parse(Buffer.from(cached.config, 'base64').toString());
  const call = { name, cniVersion, prevResult: cached.result, runtimeConfig: cached.capabilityArgs };
  return node.attempt([PLUGIN_PATH], {
    input: JSON.stringify({ ...plugins.at(-1), ...call }),
    env: {
      CNI_COMMAND: 'CHECK',
      CNI_CONTAINERID: containerId,
      CNI_NETNS: cached.result.interfaces.find(({ sandbox }) => sandbox).sandbox,
      CNI_IFNAME: 'eth0',
      CNI_PATH: CNI_BIN_DIR,
      CNI_ARGS: cached.cniArgs.map((pair) => pair.join('=')).join(';'),
    },
  });
}

describeWithRelease('from the last release', () => {
  beforeAll(buildReleaseImage, BUILD_TIMEOUT_MS);
  afterAll(() => host?.kill());

  test('the release serves ClusterIPs and a load balancer', async () => {
    await installFromImage(cluster, RELEASE.imageArchive, [RELEASE.manifest]);
    for (const node of cluster.nodes) await node.run(['cmp', PLUGIN_PATH, RELEASE.executable]);
    await createWorkloads();
    await eventually(async () => expect(await gatewayImages()).toHaveLength(2), PATIENT);
    await expectBalancerToServe(edge);

    await startFlows(client, 'net2', await vipOf(guest, 'db'), [db], 4);
    for (const [index, family] of FAMILIES.entries()) {
      for (const from of [client, edge[index]])
        await startFlows(from, 'net1', await vipOf(shop, 'web', family), web, family);
    }
    const sticky = await Promise.all(FAMILIES.map((family) => vipOf(shop, 'sticky', family)));
    affinityLoads = sticky.map((vip) => startLoad(client, { ...vip, intervalMs: 25, timeoutMs: 5000 }));
    balancerLoads = FAMILIES.map((family) =>
      startLoad(host, { address: external[family], port: SERVICE_PORT, intervalMs: 25 }),
    );
    await Promise.all([...flows.map(({ load }) => load), ...affinityLoads].map((load) => load.advance()));
    resentBefore = await resentSyns();
  });

  test('the upgrade replaces the plugin, the daemons and the gateways', async () => {
    const opened = `${Annotation.AllowedNamespaces}=${guest.namespace}`;
    await shop.kubectl('annotate', 'network-attachment-definitions', NETWORK, opened);
    await installFromImage(cluster);
    for (const node of cluster.nodes) await node.run(['cmp', PLUGIN_PATH, EXECUTABLE]);
    await eventually(async () => expect(await gatewayImages()).toEqual([IMAGE_NAME, IMAGE_NAME]), PATIENT);
  });

  test("the balancer serves at the same addresses, and backends have seen only the client's address", async () => {
    const tallies = await Promise.all(balancerLoads.map((load) => load.stop()));
    expect(tallies.map((tally) => seen(tally, 'source'))).toEqual(
      FAMILIES.map((family) => [shop.address(OUTSIDE_HOST, family)]),
    );
    await expectBalancerToServe(edge);
  });

  test('old pods get the rules and routes of new ones, and keep nothing else', async () => {
    await Promise.all([shop.apply(pod('twin', { node: 'n1' })), guest.apply(clientPod('twin'))]);
    const [backendTwin, clientTwin] = await Promise.all([shop.pod('twin'), guest.pod('twin')]);
    // An old gateway's return path stays for as long as the kernel remembers a connection that was cut off.
    for (const family of FAMILIES)
      await edge[0].node.attempt([
        ...['nsenter', `--net=${edge[0].netnsOnNode}`],
        ...['conntrack', '--delete', '--orig-src', shop.address(OUTSIDE_HOST, family)],
      ]);
    for (const [old, twin] of [
      [client, clientTwin],
      [web[0], backendTwin],
      [edge[0], backendTwin],
    ]) {
      await eventually(async () => expect(await rulesOf(old)).toEqual(await rulesOf(twin)), PATIENT);
      const rules = await rulesOf(old);
      expect(rules.nftables.join()).toContain((await vipOf(shop, 'web')).address);
    }
  });

  test('no ClusterIP request was lost, on a held connection or a new one', async () => {
    for (const { name, load, source, backendCount } of flows) {
      await load.advance();
      const tally = await load.stop();
      expect({
        name,
        failures: tally.failures,
        sources: seen(tally, 'source'),
        backendCount: seen(tally, 'address').length,
      }).toEqual({ name, failures: [], sources: [source], backendCount });
    }
    expect(flows).toHaveLength(20);
    expect(await resentSyns()).toEqual(resentBefore);
  });

  test('affinity held, but for the one new start that the changelog names', async () => {
    for (const load of affinityLoads) {
      const { answers, failures } = await load.stop();
      const visited = answers.map(({ hostname }) => hostname).filter((name, at, all) => name !== all[at - 1]);
      expect(failures).toEqual([]);
      expect([1, 2]).toContain(visited.length);
    }
    for (const [index, family] of FAMILIES.entries()) {
      const tally = await sample(client, await vipOf(shop, 'sticky', family));
      expect(seen(tally, 'hostname')).toEqual([affinityLoads[index].answers.at(-1).hostname]);
    }
  });

  test('old pods pass CHECK and doctor, and status is healthy', async () => {
    for (const old of oldPods())
      expect({ pod: old.name, ...(await check(old)) }).toEqual({
        pod: old.name,
        code: 0,
        stdout: '',
        stderr: '',
      });
    for (const node of cluster.nodes) {
      const count = node.records().length;
      expect(await node.run([PLUGIN_PATH, 'doctor'])).toMatch(
        new RegExp(`✓ Pods +${count} of ${count} as planned`),
      );
    }
    await eventually(async () => {
      const flags = ['-A', '-o', 'json', '--kubeconfig', cluster.kubeconfig];
      const { code, stdout } = await attempt([EXECUTABLE, 'status', ...flags]);
      expect({ code, ...JSON.parse(stdout) }).toMatchObject({
        code: 0,
        controller: { state: 'Running' },
        nodes: cluster.nodes.map(({ name }) => ({ node: name, state: 'Current' })),
        services: ['db', 'edge', 'sticky', 'web'].map((name) => ({ name, state: 'Ready' })),
      });
    }, PATIENT);
  });

  test('old pods and the balancer follow a change of backends', async () => {
    await shop.kubectl('label', '--overwrite', 'pod', 'web-n1', 'edge-n1', 'app=none');
    await shop.apply(pod('web-new', { app: 'web', node: 'n1' }));
    await shop.kubectl('label', '--overwrite', 'pod', 'twin', 'app=edge');
    const backends = await shop.pods('web', 2);
    for (const family of FAMILIES) {
      const [vip, addresses] = [await vipOf(shop, 'web', family), await addressesOf(backends, family)];
      for (const from of [client, ...edge])
        for (const protocol of PROTOCOLS) await untilReaches(from, { ...vip, protocol }, addresses);
    }
    await expectBalancerToServe(await shop.pods('edge', 2));
  });

  test('deleting the old pods releases their addresses and their records', async () => {
    const addresses = oldPods().flatMap(({ networkStatus }) =>
      networkStatus.filter((entry) => !entry.default).flatMap(({ ips }) => ips),
    );
    const uids = oldPods().map(({ object }) => object.metadata.uid);
    const remaining = () => ({
      leases: [...shop.leases(), ...guest.leases()].filter((each) => addresses.includes(each)).length,
      records: cluster.nodes.flatMap((node) => node.records()).filter(({ pod }) => uids.includes(pod?.uid))
        .length,
    });
    expect(remaining()).toEqual({ leases: 12, records: 6 });
    await Promise.all(
      oldPods().map(({ name, object }) =>
        cluster.kubectl(['delete', 'pod', '-n', object.metadata.namespace, name, '--grace-period=1']),
      ),
    );
    await eventually(() => expect(remaining()).toEqual({ leases: 0, records: 0 }));
  });
});
