/** Real associations, which the kernel tests can only imitate with an INIT from a raw socket. */
import { execFileSync } from 'node:child_process';
import { ask, seen, startLoad } from '../lab/traffic';
import { answer, fate, REFUSED } from '../kernel/proxy/rig/fate';
import { describeEachDataplaneAndFamily } from '../kernel/proxy/rig/matrix';
import { TestService } from '../kernel/proxy/rig/objects';
import { eventually } from '../support/eventually';

const SCTP = { protocol: 'sctp' } as const;
const UNREADY = { conditions: { ready: false, serving: false } };
let target = 7000;

beforeAll(() => void execFileSync('modprobe', ['sctp']));

describeEachDataplaneAndFamily((currentNode, family) => {
  let node, pod, web, a, b;
  const slice = (...endpoints) => web.slice(endpoints, { target });

  beforeEach(async () => {
    node = currentNode();
    web = new TestService(family);
    // Each has one address: an endpoint lists all its own in the handshake, and those aren't translated.
    [a, b] = await Promise.all([backend(++target), backend(target)]);
    await node.publish(web.service(), slice(a, b));
    pod = await node.pod();
  });

  async function backend(port) {
    const { namespace, addresses, ...pod } = await node.pod();
    namespace.serve(`sctp:${port}`);
    const address = addresses.net1[family];
    await eventually(() => answer(namespace, { address, port }, SCTP));
    return address;
  }

  test('associations carry data, and spread over the backends', async () => {
    const tally = await ask(pod.namespace, { ...web, ...SCTP }, 30);
    expect(tally.failures).toEqual([]);
    expect(seen(tally, 'source')).toEqual([pod.addresses.net1[family]]);
    expect(seen(tally, 'address')).toEqual([a, b].sort());
  });

  test('an association keeps a backend that is no longer ready, and a new one avoids it', async () => {
    await node.publish(slice(a));
    const load = startLoad(pod.namespace, { ...web, ...SCTP, held: true });
    await load.advance(2);
    await node.publish(slice({ address: a, ...UNREADY }, b));
    await load.advance(5);
    const tally = await load.stop();
    expect([tally.failures, seen(tally, 'address')]).toEqual([[], [a]]);
    expect(await fate(pod.namespace, web, SCTP, 5)).toEqual([b]);
  });

  test('with no backend it is refused', async () => {
    await node.publish(slice());
    expect(await fate(pod.namespace, web, SCTP)).toEqual(REFUSED);
  });
});
