import { parseAddress } from '../../../src/model/address';
import { Annotation } from '../../../src/model/names';
import { ask } from '../../lab/traffic';
import type { BywayNode } from './rig/byway';
import { answer, fate, NOT_SENT, REFUSED } from './rig/fate';
import { describeEachDataPlane } from './rig/matrix';
import { addressIn, cidrOf, OTHER_TARGET_PORT, TARGET_PORT } from './rig/network';
import { TestService } from './rig/objects';

// A server on the network stands for the balancer: a pod translates nothing on the way to it.
describeEachDataPlane((currentNode, family) => {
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
    expect((await ask(pod.namespace, { ...question, timeoutMs: 100 })).answers).toEqual([]);
    await pod.sync();
    expect(await fate(pod.namespace, question)).toEqual(REFUSED);
    expect(await node.primary.arrivals(family)).toEqual([]);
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
