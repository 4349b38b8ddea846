/** Real associations, which the kernel tests can only imitate with an INIT from a raw socket. */
import { execFileSync } from 'node:child_process';
import { nftables } from '../../src/proxy/nftables/dataplane';
import { near, Rig, share, VERSIONS } from '../kernel/gateway/rig';
import { Daemon } from '../lab/daemon';
import { ask, seen, startLoad } from '../lab/traffic';
import { answer, fate, LOST } from '../kernel/proxy/rig/fate';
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
    [a, b] = await Promise.all([backend(++target), backend(target)]);
    await node.publish(web.service(), slice(a, b));
    pod = await node.pod();
  });

  async function backend(port) {
    const { namespace, addresses } = await node.pod();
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

  test('a policy lets an association through only by its protocol, to an allowed backend', async () => {
    const allow = (protocol) => {
      node.policy.set([
        { egress: [{ to: [{ ipBlock: { cidr: a } }], ports: [{ protocol, port: target }] }] },
      ]);
      return pod.sync();
    };
    await node.publish(slice(a));
    await allow('SCTP');
    expect(await fate(pod.namespace, web, SCTP, 5)).toEqual([a]);
    expect(await fate(pod.namespace, { address: b, port: target }, SCTP)).toEqual(LOST);
    await allow('TCP');
    expect(await fate(pod.namespace, web, SCTP)).toEqual(LOST);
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

  test('with no backend its INIT goes nowhere, and the kernel ignores the ICMP error', async () => {
    await node.publish(slice());
    await Promise.all([node.primary.arrivals(family), node.secondary.arrivals(family)]);
    expect(await fate(pod.namespace, web, SCTP)).toEqual(LOST);
    expect([await node.primary.arrivals(family), await node.secondary.arrivals(family)]).toEqual([[], []]);
  });
});

test("a gateway carries associations, with and without the client's address", async () => {
  const rig = await Rig.start();
  try {
    const [gateway, backend, client] = await Promise.all([rig.pod(10), rig.pod(21), rig.host('near', 30)]);
    await new Daemon(backend, 'probe').start([backend.probe, 'serve', `sctp:${target}`]);
    await eventually(() => answer(backend, { address: '::1', port: target }, SCTP));
    const port = { protocol: 'SCTP' as const, to: [backend], target };
    await gateway.ip(...VERSIONS.map((version) => `address add ${near(101, version)} dev net1`));
    await gateway.balance(nftables, [
      share(101, [
        { ...port, port: 80 },
        { ...port, port: 81, keepsClient: true },
      ]),
    ]);
    await backend.replyThrough(nftables, [gateway]);
    for (const version of VERSIONS) {
      const sourceAt = async (port) =>
        (await answer(client, { address: near(101, version), port }, SCTP)).source;
      expect([await sourceAt(80), await sourceAt(81)]).toEqual([near(101, version), near(30, version)]);
    }
  } finally {
    await rig.site.remove();
  }
});
