import { FAMILIES } from '../../../src/model/net/address';
import { ask, seen, startLoad } from '../../lab/traffic';
import { eventually } from '../../support/eventually';
import { BywayNode, type Pod } from './rig/byway';
import { answer, fate } from './rig/fate';
import { describeOneDataplane } from './rig/matrix';
import { OTHER_TARGET_PORT, TARGET_PORT } from './rig/network';
import { TestService } from './rig/objects';

const AFFINITY = { sessionAffinity: 'ClientIP' };
const numbers = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

describeOneDataplane('nftables', () => {
  let node: BywayNode, pod: Pod;
  beforeAll(async () => void (node = await BywayNode.create('nftables')));
  afterEach(() => node.reset());

  describe.each(FAMILIES)('%s', (family) => {
    let web: TestService;
    const far = (count: number) => numbers(count).map((host) => node.secondary.far(family, host));
    const ports = (count: number) =>
      numbers(count).map((port) => ({ name: `p${port}`, protocol: 'TCP', port }));
    const slice = (
      addresses: string[],
      count: number,
      more = {},
      target: (port: number) => number = () => TARGET_PORT,
    ) =>
      web.slice(addresses, {
        ports: ports(count).map((port) => ({ ...port, port: target(port.port) })),
        ...more,
      });

    beforeEach(async () => {
      web = new TestService(family);
      pod = await node.barePod();
      await pod.attach(node.secondary, 'net1', {
        families: [family],
        gateways: [node.secondary.router(family)],
      });
    });

    /** How many objects of each kind `nft` lists, and the number of elements in all. */
    async function census() {
      const { nftables } = JSON.parse(await pod.namespace.sh('nft -j list ruleset'));
      const count = (...kinds: string[]) =>
        nftables.filter((each) => kinds.some((kind) => each[kind])).length;
      const elements = nftables.flatMap((each) => (each.set ?? each.map)?.elem ?? []).length;
      return { sets: count('set', 'map'), rules: count('rule'), elements };
    }

    test.each([
      [1000, 3],
      [1, 5000],
      [100, 1000],
    ])('%d ports with %d backends and affinity take no set or rule of their own', async (count, backends) => {
      await node.publish(web.service({ ...AFFINITY, ports: ports(count) }), slice(far(backends), count));
      const { sets, rules, elements } = await census();
      expect([sets, rules].map((number) => number < 25)).toEqual([true, true]);
      expect(elements).toBeLessThan(3 * count + backends + 5);
      for (const port of [1, count])
        expect(await fate(pod.namespace, { ...web, port }, {}, 10)).toHaveLength(1);
      expect(await pod.check()).toEqual([]);
    });

    test('ports that share their addresses each reach all of them, on their own target', async () => {
      const target = (port: number) => (port === 2 ? OTHER_TARGET_PORT : TARGET_PORT);
      const [a, b, c, d] = node.secondary.servers(family);
      await node.publish(
        web.service({ ports: ports(6) }),
        slice([a, b, c], 6, {}, target),
        // The first port also leads to a pod that lacks the others.
        slice([d], 1, { suffix: 'b' }),
      );
      expect(await fate(pod.namespace, { ...web, port: 1 })).toEqual([a, b, c, d]);
      await node.secondary.arrivals(family);
      expect(await fate(pod.namespace, { ...web, port: 2 })).toEqual([a, b, c]);
      const arrivals = await node.secondary.arrivals(family);
      expect(arrivals.filter(({ port }) => port === OTHER_TARGET_PORT)).toHaveLength(3);

      await node.publish(slice([c, b], 6, {}, target));
      expect(pod.how).toBe('difference');
      expect(await fate(pod.namespace, { ...web, port: 6 })).toEqual([b, c]);
      expect(await pod.check()).toEqual([]);
    });

    test('a client that connects without pause leaves each backend that goes', async () => {
      let addresses = far(45);
      await node.publish(...web.objects(addresses, AFFINITY));
      const load = startLoad(pod.namespace, { ...web, intervalMs: 0 });
      for (let round = 0; round < 40; round++) {
        await load.advance(3);
        const { address } = await answer(pod.namespace, web);
        addresses = addresses.filter((each) => each !== address);
        await node.publish(web.slice(addresses));
        const after = seen(await ask(pod.namespace, web, 5), 'address');
        expect(addresses).toEqual(expect.arrayContaining(after));
        expect(after).toHaveLength(1);
      }
      expect((await load.stop()).failures).toEqual([]);
    });

    test("a sidecar's REDIRECT is not remembered as a backend", async () => {
      const [a] = node.secondary.servers(family);
      pod.namespace.serve(15_001);
      await node.publish(...web.objects([a], AFFINITY));
      await pod.namespace.nft(`table inet mesh {
        chain out { type nat hook output priority -100; tcp dport 80 redirect to :15001; }
      }`);
      await eventually(() => answer(pod.namespace, web));
      await pod.namespace.nft('delete table inet mesh');
      expect(await answer(pod.namespace, web)).toMatchObject({ address: a });
    });
  });
});
