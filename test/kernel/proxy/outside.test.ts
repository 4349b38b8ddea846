import { Annotation } from '../../../src/model/api/names';
import { parseAddress } from '../../../src/model/net/address';
import { ask } from '../../lab/traffic';
import { eventually } from '../../support/eventually';
import type { BywayNode } from './rig/byway';
import { answer, fate, NOT_SENT, REFUSED } from './rig/fate';
import { bridgeGuest } from './rig/guest';
import { describeEachDataplaneAndFamily } from './rig/matrix';
import { Namespace } from './rig/namespace';
import { addressIn, cidrOf, OTHER_TARGET_PORT, TARGET_PORT } from './rig/network';
import { TestService } from './rig/objects';
import { connect } from './rig/packets';
import { expectSent } from './rig/sent';
import { kernelState } from './rig/state';

// A server on the network stands for the balancer: a pod translates nothing on the way to it.
describeEachDataplaneAndFamily((currentNode, family) => {
  let node: BywayNode;
  beforeEach(() => void (node = currentNode()));

  function expose(address: string, port: number, metadata = {}) {
    const web = new TestService(family, { namespace: 'shop', ...metadata });
    const ports = ['TCP', 'UDP'].map((protocol) => ({ protocol, port }));
    node.outside[web.name] = [{ address: parseAddress(address), ports }];
    return web;
  }
  const visible = (value: string) => ({ annotations: { [Annotation.Visibility]: value } });

  test('a pod that may not see a Service is refused at its outside address, on its ports alone', async () => {
    const [address] = node.secondary.servers(family);
    const [own, dmz, stranger] = [await node.pod('shop'), await node.pod('dmz'), await node.pod('blog')];
    const hidden = expose(address, TARGET_PORT, visible('namespace'));
    const shown = expose(address, OTHER_TARGET_PORT, visible('dmz'));
    // As while its claim moves to another balancer.
    node.outside[hidden.name].push(...node.outside[hidden.name]);
    await node.publish(hidden.service(), shown.service());
    const fates = (port: number, more = {}) =>
      Promise.all([own, dmz, stranger].map((pod) => fate(pod.namespace, { address, port }, more, 1)));

    expect(await fates(TARGET_PORT)).toEqual([[address], REFUSED, REFUSED]);
    expect(await fates(TARGET_PORT, { protocol: 'udp' })).toEqual([[address], NOT_SENT, NOT_SENT]);
    expect(await fates(OTHER_TARGET_PORT)).toEqual([[address], [address], REFUSED]);
    for (const pod of [own, dmz, stranger]) expect([await pod.check(), await pod.repair()]).toEqual([[], []]);

    await node.publish({ ...hidden.service(), metadata: { namespace: 'shop', name: hidden.name } });
    expect(await fates(TARGET_PORT)).toEqual([[address], [address], [address]]);
    await node.withdraw(shown.service());
    expect(await fates(OTHER_TARGET_PORT)).toEqual([[address], [address], [address]]);
  });

  test('an outside address in a second subnet is reached by the network, and never by eth0', async () => {
    const question = { address: addressIn(33, family, 130), port: TARGET_PORT };
    await node.secondary.namespace.ip(`address replace ${question.address} dev switch nodad`);
    const pod = await node.barePod();
    await pod.attach(node.secondary, 'net1', { gateways: [addressIn(11, family, 99)] });
    await node.publish(expose(question.address, TARGET_PORT).service());
    await node.primary.arrivals(family);
    expect(await answer(pod.namespace, question)).toMatchObject({ source: pod.addresses.net1[family] });

    await pod.namespace.ip('link set net1 down');
    const tally = await expectSent(pod, [`tcp dport ${question.port}`], () =>
      ask(pod.namespace, { ...question, timeoutMs: 100 }),
    );
    expect(tally.answers).toEqual([]);
    await pod.sync();
    expect(await fate(pod.namespace, question)).toEqual(REFUSED);
    expect(await node.primary.arrivals(family)).toEqual([]);
  });

  test('a connection to one stays on the network after its Service has gone, and then nothing stays', async () => {
    const question = { address: addressIn(33, family, 131), port: TARGET_PORT };
    await node.secondary.namespace.ip(`address replace ${question.address} dev switch nodad`);
    const pod = await node.pod();
    const untouched = await kernelState(pod.namespace);
    const web = expose(question.address, TARGET_PORT);
    await node.publish(web.service());
    await node.primary.arrivals(family);
    const connection = await connect(pod.namespace, question);
    const first = await connection.ask();

    await node.withdraw(web.service());
    expect(await connection.ask()).toEqual(first);
    expect([await pod.check(), await pod.repair(), await pod.repair()]).toEqual([[], [], []]);
    expect(await connection.ask()).toEqual(first);
    expect(await node.primary.arrivals(family)).toEqual([]);
    connection.close();
    await eventually(async () => {
      await pod.repair();
      expect(await kernelState(pod.namespace)).toEqual(untouched);
    });
  });

  // Where br_netfilter is loaded, its frames pass the pod's hooks.
  test('a guest that the pod bridges to the network reaches one', async () => {
    const [address] = node.secondary.servers(family);
    const [pod, guest] = await Promise.all([node.pod(), Namespace.create()]);
    await node.publish(expose(address, TARGET_PORT).service());
    await bridgeGuest(pod.namespace, guest, cidrOf(11, family, 98));
    const expectReached = async () =>
      expect(await fate(guest, { address, port: TARGET_PORT }, {}, 1)).toEqual([address]);
    // A bridge takes up a port within a second of its carrier.
    await eventually(expectReached, { timeoutMs: 5000 });
    await pod.sync();
    await expectReached();
    await guest.close();
  });

  test("one that is behind a router is reached by the pod's own route", async () => {
    const question = { address: node.secondary.far(family, 1), port: TARGET_PORT };
    const pod = await node.pod();
    await pod.namespace.ip(`route add ${cidrOf(51, family)} via ${node.secondary.router(family)}`);
    await node.publish(expose(question.address, TARGET_PORT).service());
    expect(await answer(pod.namespace, question)).toMatchObject({ source: pod.addresses.net1[family] });
    expect([await pod.check(), await pod.repair()]).toEqual([[], []]);
  });
});
