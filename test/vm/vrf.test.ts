/** A secondary link in a VRF, as the `vrf` plugin leaves it. */
import { answer, fate, NOT_SENT, REFUSED } from '../kernel/proxy/rig/fate';
import { describeEachDataplaneAndFamily } from '../kernel/proxy/rig/matrix';
import { TARGET_PORT } from '../kernel/proxy/rig/network';
import { TestService } from '../kernel/proxy/rig/objects';
import { eventually } from '../support/eventually';
import { inVrf } from './in-vrf';

describeEachDataplaneAndFamily((currentNode, family) => {
  let node, pod, web, client, source, a;

  beforeEach(async () => {
    node = currentNode();
    web = new TestService(family);
    [a] = node.secondary.servers(family);
    pod = await node.barePod();
    await pod.attach(node.secondary, 'net1', {
      families: [family],
      gateways: [node.secondary.router(family)],
    });
    source = pod.addresses.net1[family];
    pod.namespace.sysctl({ 'ipv6/conf/net1/keep_addr_on_down': 1, 'ipv4/conf/all/rp_filter': 1 });
    await pod.namespace.ip('link add blue up type vrf table 7', 'link set net1 master blue');
    client = inVrf(pod.namespace, 'blue');
    await node.publish(...web.objects([a]));
  });

  test("the VRF's sockets reach its Services, and the others are refused", async () => {
    const far = node.secondary.far(family, 1);
    for (const address of [a, far]) {
      await node.publish(web.slice([address]));
      for (const protocol of ['tcp', 'udp'] as const)
        expect(await answer(client, web, { protocol })).toMatchObject({ source, address });
    }

    pod.namespace.serve(TARGET_PORT);
    pod.namespace.sysctl({ 'ipv4/tcp_l3mdev_accept': 1 });
    await eventually(() => answer(client, { address: source, port: TARGET_PORT }));
    await node.publish(web.slice([source]));
    expect(await answer(client, web)).toMatchObject({ source, address: source });

    await node.publish(web.slice([a]));
    await Promise.all([node.primary.arrivals(family), node.secondary.arrivals(family)]);
    expect(await fate(pod.namespace, web)).toEqual(REFUSED);
    expect(await fate(pod.namespace, web, { protocol: 'udp' })).toEqual(NOT_SENT);
    expect([await node.primary.arrivals(family), await node.secondary.arrivals(family)]).toEqual([[], []]);

    await node.publish(web.slice([]));
    expect(await fate(client, web)).toEqual(REFUSED);
    expect([await pod.check(), await pod.repair()]).toEqual([[], []]);
    await node.withdraw(...web.objects([]));
    await pod.repair();
    expect(await pod.namespace.sh(`ip -${family.at(-1)} route show table all proto 98`)).toBe('');
  });
});
