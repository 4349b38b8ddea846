/** KubeVirt itself doesn't run here. A machine that is bridged to a launcher pod is the guest. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { buildImage, IMAGE_ARCHIVE } from '../../build/container-image';
import { ROOT } from '../../build/paths';
import { Annotation, GATEWAY_NAMESPACE } from '../../src/model/api/names';
import { Guest } from '../lab/guest';
import { attachment, BACKEND_PORT, pod, policy, service } from '../lab/manifests';
import { NetTool } from '../lab/net-tool';
import { Tenant } from '../lab/tenant';
import { seen, startLoad } from '../lab/traffic';
import { untilAllowed, untilDropped, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';
import { createInstance, define, INSTANCES, IPAM_CLAIMS, readyCondition } from '../support/kubevirt';

const { cluster, newTenant } = useCluster();
const tenant = new Tenant(cluster, 'default');

const EXAMPLE = parseAllDocuments(readFileSync(join(ROOT, 'conf/examples/virtual-machine.yaml'), 'utf8')).map(
  (document) => document.toJS(),
);
const { template } = EXAMPLE.find(({ kind }) => kind === 'VirtualMachine').spec;
const OBJECTS = EXAMPLE.filter(({ kind }) => kind !== 'VirtualMachine');
const [NETWORK, BRIDGE, MIRROR] = ['vms', 'br-vms', '203.0.113.130'];
/** A link of its own, as a router advertisement reaches every pod on one. */
const SLAAC = 'br-slaac';
const DUAL_STACK = { ipFamilyPolicy: 'RequireDualStack' };

/** Under br_netfilter kube-proxy drops, as invalid, a guest's SYN-ACK on a node that didn't see the SYN. */
const UNTRACKED = `table inet untracked {
  chain prerouting { type filter hook prerouting priority raw; iifname ${BRIDGE} notrack; }
}`;

const machines = [];
let undefine, client, netTool;

beforeAll(async () => {
  await Promise.all([BRIDGE, SLAAC].map((bridge) => cluster.addBridge(bridge)));
  for (const node of cluster.nodes) {
    await Promise.all([node.plugIn(BRIDGE, 'vms0'), node.plugIn(SLAAC, 'slaac0')]);
    await node.ip(`link add ${BRIDGE} up type bridge mcast_snooping 0`, `link set vms0 master ${BRIDGE}`);
    await node.run(['nft', '-f', '-'], { input: UNTRACKED });
  }
  undefine = await Promise.all([INSTANCES, IPAM_CLAIMS].map((resource) => define(cluster, resource)));
  await buildImage().then(() => cluster.importImage(IMAGE_ARCHIVE));
  await tenant.apply(...OBJECTS, pod('client', { node: 'n1', networks: NETWORK }));
  [client, netTool] = await Promise.all([tenant.pod('client'), NetTool.build(cluster.directory)]);
}, 400_000);

afterAll(async () => {
  await Promise.all(machines.map((machine) => machine.kill()));
  await tenant.kubectl(
    'delete',
    '--wait=false',
    'deployment,loadbalancerclaim,ipamclaim,multi-policy',
    '--all',
  );
  await tenant.kubectl('delete', '--wait=false', 'service', '-l', 'service.kubernetes.io/service-proxy-name');
  await cluster.kubectl(['delete', '--wait=false', 'loadbalancerclass,loadbalancer,addresspool', '--all']);
  await Promise.all(
    ['default', GATEWAY_NAMESPACE].map((namespace) =>
      cluster.request('DELETE', `/api/v1/namespaces/${namespace}/pods`, { gracePeriodSeconds: 1 }),
    ),
  );
  await tenant.kubectl('delete', 'network-attachment-definitions', '--all');
  await Promise.all(undefine.map((remove) => remove()));
  for (const node of cluster.nodes) {
    await node.ip('link delete vms0', 'link delete slaac0', `link delete ${BRIDGE}`);
    await node.run(['nft', 'delete table inet untracked']);
  }
  await cluster.site.ip(`link delete ${BRIDGE}`, `link delete ${SLAAC}`);
});

async function launch(name, instance, { app, node, request }) {
  const object = pod(name, { app, node, networks: JSON.stringify([request]) });
  object.metadata = {
    ...object.metadata,
    ...instance.launcher,
    labels: { app, ...instance.launcher.labels },
  };
  await tenant.apply(object);
  return tenant.pod(name);
}

async function boot(name, addresses, launcher) {
  const guest = await Guest.boot(cluster, name, addresses);
  machines.push(guest);
  await guest.runIn(launcher);
  return guest;
}

async function endpointsOf(owner, name) {
  const selector = `kubernetes.io/service-name=${name},endpointslice.kubernetes.io/managed-by=byway.dev`;
  const path = `/apis/discovery.k8s.io/v1/namespaces/${owner.namespace}/endpointslices`;
  const { items } = await cluster.get(`${path}?labelSelector=${selector}`);
  return items.flatMap(({ endpoints }) => endpoints ?? []);
}

const end = ({ name }) =>
  cluster.request('DELETE', `/api/v1/namespaces/default/pods/${name}`, { gracePeriodSeconds: 1 });
const untilGone = ({ name }) =>
  eventually(async () => (await tenant.get(`pods?fieldSelector=metadata.name=${name}`)).items.length === 0);

/** Goes through KubeVirt's steps under load, with the gap in readiness that they leave. Gives the new launcher. */
async function migrate({ instance, guest, source, options, from, questions }) {
  const loads = questions.flatMap((question) =>
    [{}, { held: true }, { held: true, protocol: 'udp' }].map((kind) =>
      startLoad(from, { ...question, ...kind }),
    ),
  );
  const advance = () => Promise.all(loads.map((load) => load.advance()));
  const targetPod = `${source.name}-target`;
  await instance.setStatus({ migrationState: { targetPod } });
  const target = await launch(targetPod, instance, { ...options, node: 'n2' });
  const given = await target.address().catch(() => undefined);
  // The guest still runs in the source, so the target must not draw its traffic.
  if (given) {
    const replies = await from.run(['busybox', 'arping', '-b', '-c', '2', '-I', 'net1', given]);
    expect(new Set(replies.match(/\[.*\]/g)).size).toBe(1);
  }
  await guest.runIn(target);
  await advance();
  const silent = [{ name: NETWORK, infoSource: 'domain', ipAddresses: given && [given] }];
  await instance.setStatus({
    nodeName: 'n2',
    migrationState: { completed: true },
    interfaces: silent,
    ...readyCondition(false),
  });
  await end(source);
  await untilGone(source);
  await advance();
  await instance.setStatus(readyCondition(true));
  await advance();
  const tallies = await Promise.all(loads.map((load) => load.stop()));
  expect(tallies.map(({ failures }) => failures)).toEqual(loads.map(() => []));
  expect(new Set(tallies.flatMap((tally) => seen(tally, 'hostname')))).toEqual(new Set([guest.name]));
  const endpoints = await endpointsOf(tenant, options.app);
  expect(endpoints.map(({ nodeName, targetRef }) => [nodeName, targetRef.name])).toEqual(
    questions.map(() => ['n2', targetPod]),
  );
  return { target, given };
}

const onBothProtocols = {
  ports: ['TCP', 'UDP'].map((protocol) => ({
    name: protocol.toLowerCase(),
    protocol,
    port: 80,
    targetPort: BACKEND_PORT,
  })),
};

test.concurrent(
  "the example's guest keeps its claimed address through a migration and a restart, and reaches a balancer",
  async () => {
    const claim = {
      apiVersion: 'k8s.cni.cncf.io/v1alpha1',
      kind: 'IPAMClaim',
      metadata: { name: 'guest.vms' },
    };
    await tenant.apply({ ...claim, spec: { network: NETWORK, interface: 'net1' } });
    const options = {
      app: template.metadata.labels.app,
      request: { name: NETWORK, 'ipam-claim-reference': 'guest.vms' },
    };
    const instance = await createInstance(cluster, 'default', 'guest', template.spec);
    const source = await launch('launcher', instance, { ...options, node: 'n1' });
    const address = await source.address();
    const guest = await boot('guest', [`${address}/24`], source);
    await instance.report([address]);
    await untilReaches(client, await tenant.vip('guest'), [address]);

    await tenant.apply(
      service('both', { network: NETWORK, spec: { selector: { app: options.app }, ...onBothProtocols } }),
    );
    const vip = await tenant.vip('both');
    expect(seen(await untilReaches(client, vip, [address]), 'source')).toEqual([await client.address()]);
    const { target, given } = await migrate({
      instance,
      guest,
      source,
      options,
      from: client,
      questions: [vip],
    });
    expect(given).toBe(address);

    await Promise.all([end(target), instance.delete()]);
    await untilGone(target);
    const restarted = await createInstance(cluster, 'default', 'guest', template.spec);
    const launcher = await launch('launcher-again', restarted, { ...options, node: 'n1' });
    expect(await launcher.address()).toBe(address);
    const again = await boot('guest-again', [`${address}/24`], launcher);
    // The client still knows the first guest's hardware address.
    await client.run(['ip', 'neighbour', 'flush', 'to', address]);
    await untilReaches(client, vip, [address]);

    const [mirror] = await tenant.pods('mirror', 1);
    const page = () => again.run(['timeout', '3', 'busybox', 'wget', '-qO-', `http://${MIRROR}`]);
    await eventually(
      async () => (await tenant.get('services/mirror')).status.loadBalancer.ingress.length > 0,
      { timeoutMs: 60_000 },
    );
    expect(await page()).toContain(mirror.name);

    const balanced = service('local', {
      network: NETWORK,
      annotations: { [Annotation.Claim]: 'mirror' },
      spec: {
        ...{ type: 'LoadBalancer', loadBalancerClass: 'byway.dev/vms', externalTrafficPolicy: 'Local' },
        ...{ selector: { app: options.app }, ports: [{ port: 81, targetPort: BACKEND_PORT }] },
      },
    });
    const other = await createInstance(cluster, 'default', 'other', template.spec);
    await tenant.apply(balanced);
    const otherLauncher = await launch('launcher-other', other, {
      app: 'other',
      node: 'n2',
      request: { name: NETWORK },
    });
    const neighbour = await boot('guest-other', [`${await otherLauncher.address()}/24`], otherLauncher);
    for (const from of [neighbour, again]) {
      const tally = await untilReaches(from, { address: MIRROR, port: 81 }, [address]);
      expect(seen(tally, 'source')).toEqual([MIRROR]);
    }
  },
);

test.concurrent(
  'a guest with addresses of its own is a backend in both families, loses no flow as it migrates, and is filtered and a peer',
  async () => {
    const [ipv4, ipv6] = ['203.0.113.200', '2001:db8:30::200'];
    const spec = { ...template.spec, networks: [{ name: NETWORK, multus: { networkName: 'plain' } }] };
    await tenant.apply(
      attachment('plain', { type: 'bridge', bridge: BRIDGE }),
      service('static', { network: 'plain', spec: { ...DUAL_STACK, ...onBothProtocols } }),
      pod('plain-client', { node: 'n2', networks: 'plain' }),
    );
    const options = { app: 'static', request: { name: 'plain' } };
    const instance = await createInstance(cluster, 'default', 'static', spec);
    const [source, from] = await Promise.all([
      launch('launcher-static', instance, { ...options, node: 'n1' }),
      tenant.pod('plain-client'),
    ]);
    await from.run(['ip', '-batch', '-'], {
      input:
        'link set net1 up\naddress add 203.0.113.201/24 dev net1\naddress add 2001:db8:30::201/64 dev net1 nodad',
    });
    const guest = await boot('guest-static', [`${ipv4}/24`, `${ipv6}/64`], source);
    await instance.report([ipv4, 'fe80::1', ipv6]);
    const questions = [await tenant.vip('static'), await tenant.vip('static', 1)];
    await untilReaches(from, questions[0], [ipv4]);
    await untilReaches(from, questions[1], [ipv6]);
    await migrate({ instance, guest, source, options, from, questions });

    const direct = [ipv4, ipv6].map((address) => ({ address, port: BACKEND_PORT }));
    const own = ['203.0.113.201', '2001:db8:30::201'].map((address) => ({ address, port: BACKEND_PORT }));
    const isolate = (ingress) => tenant.apply(policy('plain', { network: 'plain', ingress }));
    for (const [ingress, until] of [
      [[], untilDropped],
      [[{ from: [{ podSelector: {} }] }], untilAllowed],
    ]) {
      await isolate(ingress);
      await Promise.all([
        ...direct.map((each) => until(from, each)),
        ...own.map((each) => until(guest, each)),
      ]);
    }
  },
);

test.concurrent(
  'a pod is a backend and a client at its stable address from a router advertisement',
  async () => {
    const own = await newTenant('slaac');
    const router = await cluster.addHost(own.namespace, [], SLAAC);
    machines.push(router);
    await own.apply(
      attachment('data', { ...own.macvlan(), master: 'slaac0' }),
      service('web', { spec: DUAL_STACK }),
      pod('web', { app: 'web', node: 'n1' }),
      pod('client', { node: 'n2' }),
    );
    const pods = await Promise.all([own.pod('web'), own.pod('client')]);
    const [web, from] = pods;
    for (const each of pods)
      await each.run(['sh', '-c', 'echo 2 >/proc/sys/net/ipv6/conf/net1/use_tempaddr']);
    // As keepalived adds one.
    await web.run(['ip', 'address', 'add', '2001:db8:41::99/128', 'dev', 'net1', 'nodad']);
    const addressIn = (prefix, each, kind) =>
      eventually(async () => {
        const shown = await each.run([
          'ip',
          '-oneline',
          'address',
          'show',
          'net1',
          'to',
          `${prefix}/64`,
          kind,
        ]);
        return /inet6 ([^/]+)/.exec(shown)[1];
      });
    const vip = await own.vip('web', 1);
    const expectOn = async (prefix) => {
      const [backend, source] = await Promise.all(pods.map((each) => addressIn(prefix, each, 'mngtmpaddr')));
      await addressIn(prefix, web, 'temporary');
      await eventually(async () =>
        expect(seen(await untilReaches(from, vip, [backend]), 'source')).toEqual([source]),
      );
    };

    // The router needs its link-local address first.
    await eventually(() => netTool.advertise(router, '2001:db8:41::'));
    await expectOn('2001:db8:41::');
    await untilReaches(from, await own.vip('web'), [await web.address()]);

    await netTool.advertise(router, '2001:db8:42::');
    await netTool.advertise(router, '2001:db8:41::', 0);
    await expectOn('2001:db8:42::');

    const left = await addressIn('2001:db8:41::', web, 'mngtmpaddr');
    await web.run(['ip', 'address', 'flush', 'net1', 'to', '2001:db8:42::/64']);
    const published = async () => (await endpointsOf(own, 'web')).flatMap(({ addresses }) => addresses);
    const ipv4 = await web.address();
    await eventually(async () => expect((await published()).sort()).toEqual([ipv4, left]));
    await web.run(['ip', 'address', 'flush', 'net1', 'to', '2001:db8:41::/64', 'dynamic']);
    await eventually(async () => expect(await published()).toEqual([ipv4]));
  },
);
