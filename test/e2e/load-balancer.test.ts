import { join } from 'node:path';
import { buildImage, IMAGE_ARCHIVE } from '../../build/container-image';
import { ROOT } from '../../build/paths';
import { Annotation, GATEWAY_NAMESPACE, Label } from '../../src/model/api/names';
import { DATA_BRIDGE } from '../lab/addresses';
import { Daemon } from '../lab/daemon';
import { everyKind, holdConnections, serveHeld } from '../lab/held-connections';
import { buildProgramImage } from '../lab/image';
import { attachment, BACKEND_PORT, heldServices, pod, policy, service } from '../lab/manifests';
import { Tenant } from '../lab/tenant';
import { ask, seen, startLoad } from '../lab/traffic';
import { NetTool } from '../lab/net-tool';
import { addressesOf, sample, untilAllowed, untilDropped, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';
import { describeWithTool } from '../support/tools';

const { cluster, byway, newTenant } = useCluster();
const tenant = new Tenant(cluster, 'outside');
const gatewayPods = new Tenant(cluster, GATEWAY_NAMESPACE);

/** Those of the example. */
const NETWORK = 'vlan10';
const near = (host, family = 4) => (family === 4 ? `198.51.100.${host}` : `2001:db8:10::${host}`);
const far = (host, family = 4) => (family === 4 ? `203.0.113.${host}` : `2001:db8:20::${host}`);
const FAMILIES = [4, 6] as const;
const [ROUTER, CLIENT] = [1, 222];
const EXTERNAL_IP = near(140);
const NODES = ['n1', 'n2'];
const DUAL_STACK = { ipFamilyPolicy: 'RequireDualStack' };
const THROUGHPUT_PORT = 5001;

let netTool, router, host, farHost, backends;
/** The addresses of the claim that most Services here share, by family. */
let shared;

const example = (name) => join(ROOT, 'conf/examples', `${name}.yaml`);
const applyExample = (name) => cluster.kubectl(['apply', '-f', example(name)]);
const balancer = async () =>
  (await cluster.get('/apis/byway.dev/v1alpha1/loadbalancers')).items.find(
    ({ spec }) => spec.className === NETWORK,
  );

function claim(name, spec = {}) {
  const metadata = { name };
  return {
    apiVersion: 'byway.dev/v1alpha1',
    kind: 'LoadBalancerClaim',
    metadata,
    spec: { className: NETWORK, ...spec },
  };
}

function onNetwork(name, spec, annotations = {}) {
  return service(name, { network: NETWORK, annotations, spec: { selector: { app: 'web' }, ...spec } });
}

function balanced(name, claimName, spec = {}) {
  const annotations = claimName ? { [Annotation.Claim]: claimName } : {};
  return onNetwork(
    name,
    { type: 'LoadBalancer', loadBalancerClass: `byway.dev/${NETWORK}`, ...spec },
    annotations,
  );
}

const onPort = (port, targetPort = BACKEND_PORT) => ({ ports: [{ port, targetPort }] });

const published = (name) => tenant.published(name);

/** Waits for two gateways that are ready, and names their parts. */
function gateways() {
  return eventually(
    async () => {
      const { status } = await balancer();
      expect(status.members.map(({ admitted }) => admitted)).toEqual([true, true]);
      const pods = await Promise.all(status.members.map(({ name }) => gatewayPods.pod(name)));
      const [holder] = await netTool.whoHas(host, shared[4]);
      const index = status.members.findIndex(({ mac }) => mac === holder);
      expect(status.active).toBe(pods[index]?.name);
      return { holder: pods[index], standby: pods[1 - index] };
    },
    { timeoutMs: 90_000 },
  );
}

beforeAll(async () => {
  const addresses = (subnet, number) => [`${subnet(number, 4)}/24`, `${subnet(number, 6)}/64`];
  await cluster.addBridge('br-far');
  [netTool, router, host, farHost] = await Promise.all([
    NetTool.build(cluster.directory),
    cluster.addHost('lb-router', addresses(near, ROUTER), DATA_BRIDGE),
    cluster.addHost('lb-host', addresses(near, CLIENT), DATA_BRIDGE),
    cluster.addHost('lb-far', addresses(far, CLIENT), 'br-far'),
    buildImage().then(() => cluster.importImage(IMAGE_ARCHIVE)),
  ]);
  await router.plugIn('br-far', 'eth1', addresses(far, ROUTER));
  await router.forward();
  await farHost.ip(...FAMILIES.map((family) => `route add default via ${far(ROUTER, family)}`));

  await applyExample('outside');
  await eventually(() => tenant.get('serviceaccounts/default'));
  await tenant.apply(
    claim('shared', { ipFamilies: ['IPv4', 'IPv6'] }),
    balanced('web', 'shared', DUAL_STACK),
    ...NODES.flatMap((node, index) => {
      const backend = pod(`web-${node}`, { app: 'web', node, networks: NETWORK });
      backend.metadata.labels.node = node;
      return [
        backend,
        balanced(node, 'shared', { ...DUAL_STACK, ...onPort(81 + index), selector: { node } }),
      ];
    }),
  );
  backends = await tenant.pods('web', 2);
  const [ipv4, ipv6] = await published('web');
  shared = { 4: ipv4, 6: ipv6 };
}, 400_000);

afterAll(async () => {
  await Promise.all([router, host, farHost].map((machine) => machine?.kill()));
  await tenant.remove();
  await cluster.kubectl(['delete', '--wait=false', 'loadbalancerclass,loadbalancer,addresspool', '--all']);
});

describe('ways in', () => {
  test.each(FAMILIES)('both hosts reach every backend at the IPv%d address', async (family) => {
    for (const from of [host, farHost]) {
      for (const protocol of ['tcp', 'udp'] as const) {
        await untilReaches(
          from,
          { address: shared[family], port: 80, protocol },
          await addressesOf(backends, family),
        );
      }
    }
    expect((await ask(farHost, { address: shared[family], port: 79 })).failures).toEqual([
      'Connection refused',
    ]);
  });

  test('an address answers as soon as it is published', async () => {
    await tenant.apply(balanced('own'));
    const [address] = await published('own');
    expect(address).not.toBe(shared[4]);
    expect((await ask(host, { address, port: 80 })).failures).toEqual([]);
  });

  test("an address isn't published before the gateway has the Service's slice", async () => {
    await tenant.kubectl('create', 'quota', 'late', '--hard=count/endpointslices.discovery.k8s.io=0');
    await eventually(async () => (await tenant.get('resourcequotas/late')).status.used !== undefined);
    // Each of the others needs no slice, and its address shows that the gateway has heard of those before it.
    await tenant.apply(balanced('late', 'shared', onPort(87)));
    for (const port of [88, 89]) {
      await tenant.apply(balanced(`later-${port}`, 'shared', { selector: undefined, ...onPort(port) }));
      await published(`later-${port}`);
    }
    expect((await tenant.get('services/late')).status.loadBalancer).toEqual({});

    await tenant.kubectl('delete', 'quota/late', 'service/later-88', 'service/later-89');
    const [address] = await published('late');
    expect((await ask(host, { address, port: 87 })).failures).toEqual([]);
  });

  test('a pod that may not see a Service is refused at each of its addresses, and a host is not', async () => {
    const stranger = await newTenant('stranger');
    const path = `/apis/k8s.cni.cncf.io/v1/namespaces/outside/network-attachment-definitions/${NETWORK}`;
    await cluster.request('PATCH', path, {
      metadata: { annotations: { [Annotation.AllowedNamespaces]: stranger.namespace } },
    });
    const hidden = balanced('hidden', 'shared', { externalIPs: [near(141)], ...onPort(90) });
    hidden.metadata.annotations[Annotation.Visibility] = 'namespace';
    await tenant.apply(hidden);
    await published('hidden');
    const questions = [shared[4], near(141)].map((address) => ({ address, port: 90 }));
    for (const from of [host, backends[0]])
      for (const question of questions) await untilReaches(from, question, await addressesOf(backends));

    await stranger.apply(pod('client', { networks: `outside/${NETWORK}` }));
    const client = await stranger.pod('client');
    for (const question of [...questions, await tenant.vip('hidden')])
      expect((await ask(client, question)).failures).toEqual(['Connection refused']);
    expect((await ask(client, { address: shared[4], port: 80 })).failures).toEqual([]);
    await tenant.kubectl('delete', 'service', 'hidden');
  });

  test('both hosts reach every backend at a public port and an external IP', async () => {
    await tenant.apply(onNetwork('public', { type: 'NodePort', externalIPs: [EXTERNAL_IP], ...onPort(80) }));
    const { nodePort } = (await tenant.get('services/public')).spec.ports[0];
    const address = await eventually(async () => (await balancer()).status.sharedAddresses?.[0] ?? false);
    for (const from of [host, farHost]) {
      await untilReaches(from, { address, port: nodePort }, await addressesOf(backends));
      await untilReaches(from, { address: EXTERNAL_IP, port: 80 }, await addressesOf(backends));
    }
  });

  test.each(FAMILIES)(
    "with policy Local the backends see each IPv%d client's own address",
    async (family) => {
      await tenant.apply(
        balanced('local', 'shared', { ...DUAL_STACK, ...onPort(90), externalTrafficPolicy: 'Local' }),
      );
      await published('local');
      for (const [from, subnet] of [
        [host, near],
        [farHost, far],
      ]) {
        const tally = await untilReaches(
          from,
          { address: shared[family], port: 90 },
          await addressesOf(backends, family),
        );
        expect(seen(tally, 'source')).toEqual([subnet(CLIENT, family)]);
      }
    },
  );

  test('a policy sees the gateways under Cluster and the client under Local; visibility admits both', async () => {
    const spec = { selector: { app: 'guarded' }, ...DUAL_STACK };
    const services = [
      balanced('guarded', 'shared', { ...spec, ...onPort(92) }),
      balanced('guarded-local', 'shared', { ...spec, ...onPort(93), externalTrafficPolicy: 'Local' }),
    ];
    for (const { metadata } of services) metadata.annotations[Annotation.Visibility] = 'namespace';
    await tenant.apply(...services, pod('guarded', { app: 'guarded', networks: NETWORK }));
    const backend = await tenant.pod('guarded');
    const expectFates = (...fates) =>
      Promise.all(
        FAMILIES.flatMap((family) =>
          fates.map((until, at) => until(farHost, { address: shared[family], port: 92 + at })),
        ),
      );
    await expectFates(untilAllowed, untilAllowed);
    await untilDropped(host, { address: await backend.address(), port: BACKEND_PORT });

    const allow = (...from) =>
      tenant.apply(policy('guarded', { app: 'guarded', network: NETWORK, ingress: [{ from }] }));
    await allow({ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': GATEWAY_NAMESPACE } } });
    await expectFates(untilAllowed, untilDropped);
    await allow(...FAMILIES.map((family) => ({ ipBlock: { cidr: far(CLIENT, family) } })));
    await expectFates(untilDropped, untilAllowed);
    await tenant.kubectl(
      'delete',
      '--wait=false',
      'service/guarded',
      'service/guarded-local',
      'pod/guarded',
      'multi-policy/guarded',
    );
  });

  test('affinity and source ranges hold', async () => {
    const spec = { ...onPort(91), sessionAffinity: 'ClientIP', loadBalancerSourceRanges: [`${far(0)}/24`] };
    await tenant.apply(balanced('picky', 'shared', spec));
    await published('picky');
    const question = { address: shared[4], port: 91 };
    const tally = await sample(farHost, question);
    expect(tally.failures).toEqual([]);
    expect(seen(tally, 'hostname')).toHaveLength(1);
    expect((await ask(host, { ...question, timeoutMs: 300 })).failures).toEqual(['Connection timed out']);
  });

  test('a ClusterIP from a ServiceCIDR that was added later works', async () => {
    const spec = { cidrs: ['10.97.0.0/24'] };
    await cluster.apply([
      { apiVersion: 'networking.k8s.io/v1', kind: 'ServiceCIDR', metadata: { name: 'later' }, spec },
    ]);
    await eventually(() => tenant.apply(onNetwork('later', { clusterIP: '10.97.0.10' })));
    await untilReaches(backends[0], { address: '10.97.0.10', port: 80 }, await addressesOf(backends));
    await tenant.kubectl('delete', 'service', 'later');
    await cluster.kubectl(['delete', '--wait=false', 'servicecidr', 'later']);
  });
});

test('a claim of 20M carries 15 to 22 Mbit/s each way, and another claim is unaffected', async () => {
  await backends[0].run([
    'sh',
    '-c',
    `setsid "$0" throughput-serve ${THROUGHPUT_PORT} >/dev/null 2>&1 &`,
    netTool.path,
  ]);
  const throughput = { ...onPort(THROUGHPUT_PORT, THROUGHPUT_PORT), selector: { node: 'n1' } };
  await tenant.apply(
    ...[claim('slow', { bandwidth: '20M' }), balanced('slow', 'slow', throughput)],
    ...[claim('fast', { bandwidth: '100M' }), balanced('fast', 'fast', throughput)],
  );
  const addresses = (await Promise.all(['slow', 'fast'].map(published))).flat();
  for (const direction of ['up', 'down']) {
    const [slow, fast] = await Promise.all(
      addresses.map((address) => netTool.megabits(host, direction, address, THROUGHPUT_PORT)),
    );
    expect(slow).toBeGreaterThan(15);
    expect(slow).toBeLessThan(22);
    expect(fast).toBeGreaterThan(75);
  }
});

test('other Services coming and going, and the daemons restarting on either data plane, disturb no connection and move no address', async () => {
  const { holder } = await gateways();
  const loads = [80, 90].flatMap((port) =>
    [true, false].map((held) => startLoad(farHost, { address: shared[held ? 4 : 6], port, held })),
  );
  for (const backend of ['iptables', 'auto']) {
    await Promise.all([
      byway.controller.run(),
      ...byway.agents.map((agent) => agent.run(['--backend', backend])),
    ]);
    await tenant.apply(balanced(backend));
    const [address] = await published(backend);
    expect((await ask(farHost, { address, port: 80 })).failures).toEqual([]);
    expect((await holder.run(['nft', 'list', 'tables'])).includes('ip byway')).toBe(backend === 'auto');
    await tenant.kubectl('delete', 'service', backend);
    await eventually(async () => expect(await netTool.whoHas(host, address)).toEqual([]));
  }
  await Promise.all(loads.map((load) => load.advance()));
  for (const load of loads) expect((await load.stop()).failures).toEqual([]);
  expect(await published('web')).toEqual([shared[4], shared[6]]);
  expect((await gateways()).holder.name).toBe(holder.name);
});

test("without IPAM a gateway takes its address and router from the class, and serves a machine's port", async () => {
  const bare = (number) => `172.31.0.${number}`;
  await router.ip(`address add ${bare(ROUTER)}/24 dev eth0`);
  await host.ip(`address add ${bare(CLIENT)}/24 dev eth0`);
  await new Daemon(host, 'probe').start([host.probe, 'serve', `${BACKEND_PORT}`]);
  const object = (kind, spec) => ({
    apiVersion: 'byway.dev/v1alpha1',
    kind,
    metadata: { name: 'bare' },
    spec: { network: 'outside/bare', ...spec },
  });
  const spec = {
    type: 'LoadBalancer',
    loadBalancerClass: 'byway.dev/bare',
    selector: undefined,
    ...onPort(80),
  };
  await tenant.apply(
    attachment('bare', { type: 'macvlan', master: 'data0' }),
    object('AddressPool', { cidrs: [`${bare(128)}/28`] }),
    object('LoadBalancerClass', {
      gateway: { replicas: 1, addresses: [`${bare(11)}/24`], router: bare(ROUTER) },
    }),
    service('machine', { network: 'bare', spec }),
    {
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: { name: 'machine', labels: { [Label.ServiceName]: 'machine' } },
      addressType: 'IPv4',
      ports: [{ port: BACKEND_PORT }],
      endpoints: [{ addresses: [bare(CLIENT)] }],
    },
  );
  const [address] = await published('machine');
  expect(seen(await untilReaches(farHost, { address, port: 80 }, [bare(CLIENT)]), 'source')).toEqual([
    address,
  ]);
});

test('a pool in a second subnet of a link without a router answers hosts and pods', async () => {
  const own = await newTenant('second');
  const second = (number) => `172.31.1.${number}`;
  const client = await cluster.addHost('lb-second', [`${second(10)}/24`], DATA_BRIDGE);
  const object = (kind, spec) => ({
    apiVersion: 'byway.dev/v1alpha1',
    kind,
    metadata: { name: 'second' },
    spec: { network: `${own.namespace}/data`, ...spec },
  });
  const config = own.macvlan();
  // IPAM names a router that doesn't exist, as host-local does for every subnet.
  config.ipam.gateway = own.address(1);
  await own.apply(
    attachment('data', config),
    object('AddressPool', { cidrs: [`${second(128)}/26`] }),
    object('LoadBalancerClass', { gateway: { replicas: 1 } }),
    service('web', { spec: { type: 'LoadBalancer', loadBalancerClass: 'byway.dev/second' } }),
    pod('web', { app: 'web' }),
    pod('client'),
  );
  const [web, inside] = await Promise.all([own.pod('web'), own.pod('client')]);
  const address = await eventually(
    async () => (await own.get('services/web')).status.loadBalancer.ingress?.[0].ip ?? false,
    { timeoutMs: 60_000 },
  );
  for (const from of [client, inside]) await untilReaches(from, { address, port: 80 }, [await web.address()]);
  await client.kill();
});

describeWithTool('coredns', 'the examples', () => {
  beforeAll(async () => {
    const image = buildProgramImage(cluster.directory, 'coredns', 'registry.k8s.io/coredns/coredns:v1.12.1');
    await Promise.all([cluster.startDns(), image.then((archive) => cluster.importImage(archive))]);
    const annotations = { [Annotation.Selector]: 'app=web' };
    await tenant.apply(onNetwork('members', { clusterIP: 'None', selector: undefined }, annotations));
    await applyExample('dns-outside');
  });
  afterAll(async () => {
    await cluster.dns.kill();
    await cluster.kubectl(['delete', '--wait=false', '-f', example('dns-outside')]);
  });

  test("a host outside resolves a headless Service's names through CoreDNS", async () => {
    await tenant.pods('dns', 2);
    const [server] = await published('dns');
    await eventually(async () => {
      const output = await farHost.run([
        'busybox',
        'nslookup',
        '-type=a',
        'members.outside.svc.cluster.local',
        server,
      ]);
      const answers = [...output.matchAll(/^Name:.*\nAddress: (.*)/gm)].map(([, address]) => address);
      expect(answers.sort()).toEqual(await addressesOf(backends));
    });
  });
});

describe('failover', () => {
  let held, flows, servers;

  beforeAll(async () => {
    servers = await Promise.all(backends.map((backend) => serveHeld(backend, backend.name)));
    await tenant.apply(...heldServices('held', NETWORK, NETWORK, { selector: { app: 'web' } }));
    const [addresses] = await Promise.all(['held-cluster', 'held-local'].map(published));
    // Apart, as a UDP flow moves when its backend loses its link together with the holder.
    [flows, held] = await Promise.all(
      [true, false].map((isUdp) =>
        holdConnections(
          farHost,
          everyKind(addresses, 10).filter(({ kind }) => (kind === 'udp') === isUdp),
        ),
      ),
    );
  });
  afterAll(() => Promise.all([held, flows, ...servers].map((each) => each.stop())));

  test('connections outlive a change of the class, which replaces both gateways, and an eviction', async () => {
    const before = Object.values(await gateways()).map(({ name }) => name);
    const patch = { spec: { gateway: { resources: { requests: { cpu: '60m' } } } } };
    await cluster.request('PATCH', `/apis/byway.dev/v1alpha1/loadbalancerclasses/${NETWORK}`, patch);
    await eventually(
      async () => (await balancer()).status.members.every(({ name }) => !before.includes(name)),
      { timeoutMs: 90_000 },
    );
    await held.expectKept();

    const { name } = (await gateways()).holder;
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
    // The disruption budget refuses until it has counted both.
    await eventually(() =>
      cluster.request('POST', `/api/v1/namespaces/${GATEWAY_NAMESPACE}/pods/${name}/eviction`, eviction),
    );
    await eventually(async () => (await gateways()).holder.name !== name, { timeoutMs: 90_000 });
    await Promise.all([held.expectKept(), flows.expectKept()]);
    expect((await balancer()).status.members.every(({ publicKey }) => publicKey)).toBe(true);
  });

  /** Asks the backend on the survivor's node, as the other may have gone with its gateway. */
  async function expectTakeoverBy(survivor) {
    const { mac } = survivor.networkStatus.find((entry) => entry.interface === 'net1');
    const port = 81 + NODES.indexOf(survivor.node.name);
    for (const family of FAMILIES) {
      const question = { address: shared[family], port };
      await eventually(async () => expect(await netTool.whoHas(host, shared[family])).toEqual([mac]), {
        timeoutMs: 4000,
      });
      for (const from of [host, farHost]) {
        // Sooner than a neighbour's stale entry would expire by itself.
        await eventually(
          async () =>
            expect(seen(await ask(from, { ...question, timeoutMs: 100 }), 'source')).toEqual([
              shared[family],
            ]),
          { timeoutMs: 4000 },
        );
        expect((await ask(from, question, 10)).failures).toEqual([]);
      }
    }
  }

  const FAILURES = {
    async 'its link is cut'(holder, check) {
      await holder.node.ip('link set data0 down');
      await check().finally(() => holder.node.ip('link set data0 up'));
    },
    async 'its keepalived is frozen'(holder, check) {
      const inPod = `ip netns pids "$(basename ${holder.netnsOnNode})"`;
      const script = `for pid in $(${inPod}); do ! grep -qx keepalived /proc/$pid/comm || kill -STOP $pid; done`;
      await holder.node.run(['sh', '-c', script]);
      await check();
      // Its supervisor replaces it.
      await eventually(async () => !(await holder.run(['ip', 'address'])).includes(`${shared[4]}/`));
    },
  };

  test("the standby takes over when its link is cut, and that node's backend leaves until it is back", async () => {
    const { holder, standby } = await gateways();
    const port = 81 + NODES.indexOf(holder.node.name);
    const untilFails = (failures) =>
      eventually(async () => {
        for (const family of FAMILIES)
          expect((await ask(host, { address: shared[family], port, timeoutMs: 200 })).failures).toEqual(
            failures,
          );
      });
    await FAILURES['its link is cut'](holder, async () => {
      await expectTakeoverBy(standby);
      await untilFails(['Connection refused']);
    });
    await untilFails([]);
    await held.expectKept();
  });

  test('the standby takes over when its keepalived is frozen', async () => {
    const { holder, standby } = await gateways();
    await FAILURES['its keepalived is frozen'](holder, () => expectTakeoverBy(standby));
    await held.expectKept();
  });

  test('so it does with the API server down, and when its node is killed', async () => {
    let { holder, standby } = await gateways();
    const addresses = await addressesOf(backends);
    await cluster.stopApiServer();
    try {
      for (const fail of Object.values(FAILURES)) {
        await fail(holder, () => expectTakeoverBy(standby));
        [holder, standby] = [standby, holder];
      }
      await held.expectKept();
      await holder.node.kill();
      await expectTakeoverBy(standby);
    } finally {
      await cluster.startApiServer();
      if (!holder.node.isUp) {
        await holder.node.boot();
        await holder.node.kubeProxy.start();
      }
      await Promise.all([cluster.nodesReady(), byway.startAll()]);
    }
    // The rebooted pod has the address that the holder knows it by, on a link with another MAC.
    const linkOf = ({ networkStatus }) => networkStatus.find((entry) => entry.interface === 'net1');
    const rebooted = await eventually(
      async () => {
        const next = await gatewayPods.pod(holder.name);
        const { mac } = (await balancer()).status.members.find(({ name }) => name === holder.name);
        return mac !== linkOf(holder).mac && mac === linkOf(next).mac && next;
      },
      { timeoutMs: 90_000 },
    );
    expect(linkOf(rebooted).ips).toEqual(linkOf(holder).ips);
    expect((await gateways()).holder.name).toBe(standby.name);
    await eventually(async () => expect(await addressesOf(await tenant.pods('web', 2))).toEqual(addresses));
  }, 240_000);
});
