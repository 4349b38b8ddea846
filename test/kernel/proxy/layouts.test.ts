import { CNI_PLUGINS } from '../../../build/setup/requirements';
import { Annotation } from '../../../src/model/api/names';
import { programFromSnapshot } from '../../../src/sandbox/program-from-snapshot';
import { run } from '../../lab/command';
import { eventually } from '../../support/eventually';
import type { BywayNode } from './rig/byway';
import { answer, fate, NOT_SENT, REFUSED } from './rig/fate';
import { describeEachDataplaneAndFamily } from './rig/matrix';
import { addressIn, cidrOf, Network, OTHER_TARGET_PORT, TARGET_PORT } from './rig/network';
import { TestService } from './rig/objects';

let second: Network;
beforeAll(async () => void (second = await Network.create(12)));

describeEachDataplaneAndFamily((currentNode, family, backend) => {
  let node: BywayNode, network: Network, web: TestService, a: string;
  beforeEach(async () => {
    node = currentNode();
    network = node.secondary;
    web = new TestService(family);
    [a] = network.servers(family);
    await node.publish(...web.objects([a]));
  });

  test("a pod on two networks reaches each one's Services by that one", async () => {
    const other = new TestService(family, { annotations: { [Annotation.ServiceNetwork]: second.name } });
    await node.publish(...other.objects(second.servers(family).slice(0, 1)));
    const pod = await node.pod();
    expect(await answer(pod.namespace, web)).toMatchObject({ source: pod.addresses.net1[family] });
    expect(await pod.namespace.sh(`ip route get ${other.address}`)).toContain('dev eth0');

    await pod.attach(second, 'net2');
    await pod.sync();
    expect(await answer(pod.namespace, web)).toMatchObject({
      source: pod.addresses.net1[family],
      address: a,
    });
    expect(await answer(pod.namespace, other)).toMatchObject({ source: pod.addresses.net2[family] });
  });

  test('a pod on one network twice uses the second link when the first goes', async () => {
    const pod = await node.pod();
    await pod.attach(network, 'net2', { families: [family] });
    await pod.sync();
    expect(await answer(pod.namespace, web)).toMatchObject({ source: pod.addresses.net1[family] });
    await pod.namespace.ip('link set net1 down');
    await pod.sync();
    expect(await answer(pod.namespace, web)).toMatchObject({ source: pod.addresses.net2[family] });
    expect(await pod.check()).toEqual([]);
  });

  test.each(["IPAM's router", 'a route'])(
    'backends in another subnet are reached by %s, under strict rp_filter',
    async (way) => {
      const pod = await node.barePod();
      const router = network.router(family);
      await pod.attach(network, 'net1', { gateways: way === 'a route' ? [] : [router] });
      if (way === 'a route')
        await pod.namespace.ip(`route add ${cidrOf(network.subnet + 40, family)} via ${router}`);
      pod.namespace.sysctl({ 'ipv4/conf/all/rp_filter': 1 });
      const far = network.far(family, 1);
      await node.publish(web.slice([far]));
      for (const protocol of ['tcp', 'udp'] as const) {
        expect(await answer(pod.namespace, web, { protocol })).toMatchObject({
          source: pod.addresses.net1[family],
          address: far,
        });
      }
      // The backend's own address keeps the route that it had.
      expect(await pod.namespace.sh(`ip route get ${far}`)).toContain(
        way === 'a route' ? 'dev net1' : 'dev eth0',
      );
    },
  );

  test.each(['before', 'after'])(
    "Services work when sbr moves the link's routes %s Byway has run",
    async (when) => {
      const pod = await node.barePod();
      await pod.attach(network, 'net1', { families: [family] });
      const source = pod.addresses.net1[family];
      if (when === 'after') await pod.sync();
      const prevResult = {
        cniVersion: '1.0.0',
        interfaces: [{ name: 'net1', sandbox: pod.namespace.path }],
        ips: [
          {
            interface: 0,
            address: `${source}/${family === 'IPv4' ? 16 : 64}`,
            gateway: network.router(family),
          },
        ],
      };
      const input = JSON.stringify({ cniVersion: '1.0.0', name: 'data', type: 'sbr', prevResult });
      const env = {
        CNI_COMMAND: 'ADD',
        CNI_CONTAINERID: 'pod',
        CNI_NETNS: pod.namespace.path,
        CNI_IFNAME: 'net1',
        CNI_PATH: CNI_PLUGINS,
      };
      await network.namespace.netns.inside(() => run([`${CNI_PLUGINS}/sbr`], { input, env }));
      if (when === 'before') await pod.sync();
      expect(await pod.check()).toEqual([]);
      expect(await answer(pod.namespace, web)).toMatchObject({ source, address: a });

      await node.publish(web.slice([network.far(family, 1)]));
      await pod.repair();
      expect(await answer(pod.namespace, web)).toMatchObject({ source, address: network.far(family, 1) });
      expect(await pod.namespace.sh(`ip route get ${web.address}`)).toContain('dev net1');
    },
  );

  test.each(['before', 'after'])("a sidecar's REDIRECT that is installed %s ours wins", async (when) => {
    const pod = await node.barePod();
    await pod.attach(network, 'net1');
    pod.namespace.serve(OTHER_TARGET_PORT);
    await eventually(() => answer(pod.namespace, { address: '127.0.0.1', port: OTHER_TARGET_PORT }));
    if (when === 'after') await pod.sync();
    const iptables = `ip${family === 'IPv6' ? 6 : ''}tables-${backend === 'iptables-legacy' ? 'legacy' : 'nft'}`;
    await pod.namespace.sh(`
      ${iptables} -t nat -N MESH
      ${iptables} -t nat -A MESH -m owner --gid-owner 1337 -j RETURN
      ${iptables} -t nat -A MESH -p tcp -j REDIRECT --to-ports ${OTHER_TARGET_PORT}
      ${iptables} -t nat -A OUTPUT -p tcp -j MESH`);
    if (when === 'before') await pod.sync();

    // A mesh's plugin may follow ours in the chain, and CRI-O runs CHECK straight after it.
    expect(await pod.check()).toEqual([]);
    expect(await pod.repair()).toEqual(when === 'after' && backend !== 'nftables' ? ['rules'] : []);
    expect(await pod.repair()).toEqual([]);
    expect(await answer(pod.namespace, web)).toMatchObject({ port: OTHER_TARGET_PORT });
    const sidecar = Object.create(pod.namespace);
    sidecar.enter = (argv) => pod.namespace.enter(['setpriv', '--regid=1337', '--clear-groups', ...argv]);
    expect(await answer(sidecar, web)).toMatchObject({
      source: pod.addresses.net1[family],
      address: a,
      port: TARGET_PORT,
    });
  });

  test("a link without an address of the Service's family refuses it, and serves the other", async () => {
    const otherFamily = family === 'IPv4' ? 'IPv6' : 'IPv4';
    const other = new TestService(otherFamily);
    const pod = await node.barePod();
    await pod.attach(network, 'net1', { families: [otherFamily] });
    await node.publish(...other.objects(network.servers(otherFamily)));
    expect(await fate(pod.namespace, web)).toEqual(REFUSED);
    expect(await answer(pod.namespace, other)).toMatchObject({ source: pod.addresses.net1[otherFamily] });
    expect(await pod.check()).toEqual([]);
  });

  test('an attachment without a link fails neither ADD nor CHECK, and its Services are refused', async () => {
    const pod = await node.barePod();
    pod.links.push({ attachment: network.name, ifname: 'dpdk0' });
    await programFromSnapshot(pod.namespace.netns, pod.lock, pod.records, node.snapshot);
    expect(await pod.check()).toEqual([]);
    expect(await fate(pod.namespace, web)).toEqual(REFUSED);
  });

  test('visibility decides who is served, and the rest are refused at once', async () => {
    const services = ['cluster', 'namespace', 'dmz', 'secret'].map(
      (visibility) => new TestService(family, { annotations: { [Annotation.Visibility]: visibility } }),
    );
    await node.publish(...services.flatMap((service) => service.objects([a])));
    const reach = async (namespace: string) => {
      const pod = await node.pod(namespace);
      return (await Promise.all(services.map((service) => fate(pod.namespace, service, {}, 1)))).flat();
    };
    const [no] = REFUSED;
    expect(await Promise.all(['default', 'dmz', 'other'].map(reach))).toEqual([
      [a, a, a, a],
      [a, no, a, no],
      [a, no, no, no],
    ]);
    expect(await fate(node.pods.at(-1)!.namespace, { address: a, port: TARGET_PORT }, {}, 1)).toEqual([a]);
  });

  test('a headless Service has no rules', async () => {
    const pod = await node.pod();
    await node.publish(web.service({ clusterIP: 'None', clusterIPs: ['None'] }));
    expect(await pod.repair()).toEqual([]);
    expect(
      await pod.namespace.sh('nft list ruleset; iptables-legacy-save; ip6tables-legacy-save'),
    ).not.toMatch(/byway/i);
  });

  if (family === 'IPv4') return;

  test('ADD waits for a tentative address, and then the first packet gets through', async () => {
    const pod = await node.barePod();
    await pod.attach(network, 'net1', { families: ['IPv4'] });
    pod.namespace.sysctl({
      'ipv6/conf/net1/accept_dad': 1,
      'ipv6/conf/net1/router_solicitation_delay': 0,
      'ipv6/neigh/net1/retrans_time_ms': 500,
    });
    await pod.namespace.ip(`address add ${cidrOf(network.subnet, family, 999)} dev net1`);
    await programFromSnapshot(pod.namespace.netns, pod.lock, pod.records, node.snapshot);
    expect(await answer(pod.namespace, web)).toMatchObject({
      source: addressIn(network.subnet, family, 999),
    });
  });

  test('an address that stays tentative is never a source', async () => {
    const pod = await node.barePod();
    await pod.attach(network, 'net1', { families: ['IPv4'] });
    pod.namespace.sysctl({ 'ipv6/conf/net1/accept_dad': 1, 'ipv6/conf/net1/dad_transmits': 100 });
    await pod.namespace.ip(`address add ${cidrOf(network.subnet, family, 998)} dev net1`);
    await pod.sync();
    expect(await fate(pod.namespace, web, { protocol: 'udp' })).toEqual(NOT_SENT);
  });
});
