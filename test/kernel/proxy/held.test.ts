import fc from 'fast-check';
import { ftruncateSync } from 'node:fs';
import { Annotation } from '../../../src/model/api/names';
import { programFromSnapshot } from '../../../src/sandbox/program-from-snapshot';
import { eventually } from '../../support/eventually';
import type { BywayNode, Pod } from './rig/byway';
import { describeEachDataplaneAndFamily } from './rig/matrix';
import { Network } from './rig/network';
import { TestService } from './rig/objects';
import { connect } from './rig/packets';
import { kernelState } from './rig/state';

describeEachDataplaneAndFamily((currentNode, family, backend) => {
  let node: BywayNode, pod: Pod, networks: Network[];
  const held: { connection; first }[] = [];

  beforeAll(async () => void (networks = [currentNode().secondary, await Network.create(12)]));
  afterEach(() => held.forEach(({ connection }) => connection.close()));

  /** A pod on both networks, which reaches what is behind their routers only by IPAM's gateways. */
  async function start({ hasDefault = true } = {}) {
    node = currentNode();
    for (const { connection } of held.splice(0)) connection.close();
    pod = await node.barePod();
    if (!hasDefault) await pod.namespace.sh(`ip -${family.at(-1)} route delete default`);
    for (const [index, network] of networks.entries())
      await pod.attach(network, `net${index + 1}`, {
        families: [family],
        gateways: [network.router(family)],
      });
    await Promise.all([node.primary, ...networks].map((network) => network.arrivals(family)));
  }

  function objectsOn(web: TestService, network: Network) {
    web.metadata.annotations = { [Annotation.ServiceNetwork]: network.name };
    return web.objects([network.far(family, 1)]);
  }

  async function hold(web: TestService) {
    const connection = await connect(pod.namespace, web);
    held.push({ connection, first: await connection.ask() });
  }

  async function expectAllHeld() {
    for (const { connection, first } of held) expect(await connection.ask()).toEqual(first);
  }

  async function expectNoStrayPacket() {
    expect(await node.primary.arrivals(family)).toEqual([]);
    for (const [index, network] of networks.entries()) {
      const own = pod.addresses[`net${index + 1}`][family];
      expect((await network.arrivals(family)).filter(({ source }) => source !== own)).toEqual([]);
    }
  }

  /** Once its connections have ended, audits leave nothing of Byway's. */
  async function expectNothingStays(untouched) {
    for (const { connection } of held.splice(0)) connection.close();
    await eventually(async () => {
      expect(await pod.repair()).toEqual([]);
      expect(await kernelState(pod.namespace)).toEqual(untouched);
    });
  }

  test.each([
    ['has a default route', true],
    ['has none', false],
  ])(
    "a connection outlives its network's last Service and the very last, in a pod that %s",
    async (_, hasDefault) => {
      await start({ hasDefault });
      const untouched = await kernelState(pod.namespace);
      const services = networks.map(() => new TestService(family));
      await node.publish(...services.flatMap((web, index) => objectsOn(web, networks[index])));
      for (const web of services) await hold(web);
      for (const web of services) {
        await node.withdraw(web.service());
        await expectAllHeld();
        expect([await pod.check(), await pod.repair()]).toEqual([[], []]);
        await expectAllHeld();
      }
      await expectNoStrayPacket();
      await expectNothingStays(untouched);
    },
  );

  test.each([0, 1])(
    'a connection outlives a Service that comes and goes, beside %d, while an audit lists connections',
    async (others) => {
      await start({ hasDefault: false });
      for (let count = 0; count < others; count++)
        await node.publish(...objectsOn(new TestService(family), networks[0]));
      const untouched = await kernelState(pod.namespace);
      const web = new TestService(family);
      const comeAndGo = async (use) => {
        await node.publish(...objectsOn(web, networks[0]));
        await use();
        await node.withdraw(web.service());
      };
      await comeAndGo(() => {});
      await pod.repair(() => comeAndGo(() => hold(web)));
      expect(held).toHaveLength(1);
      await expectAllHeld();
      await expectNoStrayPacket();
      await expectNothingStays(untouched);
    },
  );

  test('an agent that finds no list of slots takes them from the kernel', async () => {
    await start();
    const services = networks.map(() => new TestService(family));
    await node.publish(...services.flatMap((web, index) => objectsOn(web, networks[index])));
    for (const web of services) await hold(web);
    ftruncateSync(pod.lock.fd);
    await pod.useDataplane(backend);
    pod.links.reverse();
    await node.withdraw(services[0].service());
    await expectAllHeld();
    await expectNoStrayPacket();
  });

  const anyIndex = fc.constantFrom(0, 1);
  const anyChange = fc.oneof(
    { weight: 3, arbitrary: fc.record({ publish: anyIndex, on: anyIndex }) },
    { weight: 2, arbitrary: fc.record({ withdraw: anyIndex }) },
    {
      weight: 4,
      arbitrary: fc.constantFrom('regroup', 'reorder', 'restart', 'lose state', 'plugin', 'audit'),
    },
  );

  test('no history of Services, groups and orders moves or ends a connection', async () => {
    let connections = 0;
    await fc.assert(
      fc.asyncProperty(
        fc.boolean(),
        fc.array(anyChange, { minLength: 8, maxLength: 12 }),
        async (hasDefault, history) => {
          await currentNode().reset();
          await start({ hasDefault });
          const untouched = await kernelState(pod.namespace);
          const services = [new TestService(family), new TestService(family)];
          const places = new Map<TestService, Network>();
          for (const change of history) {
            await apply(change, services, places);
            await expectAllHeld();
            for (const [web, network] of places) {
              // Joined networks have one default route, that of the first link.
              if (!node.groups[network.name] || pod.links[0].attachment === network.name) await hold(web);
            }
          }
          await node.withdraw(...services.map((web) => web.service()));
          await expectAllHeld();
          await expectNoStrayPacket();
          connections += held.length;
          await expectNothingStays(untouched);
        },
      ),
      { seed: 20_261_229, numRuns: backend === 'nftables' ? 10 : 2 },
    );
    expect(connections).toBeGreaterThan(5);
  });

  async function apply(change, services: TestService[], places: Map<TestService, Network>) {
    if (change === 'plugin')
      return programFromSnapshot(pod.namespace.netns, pod.lock, pod.records, node.snapshot);
    if (change === 'audit') return pod.sync().then(async () => expect(await pod.repair()).toEqual([]));
    if (change === 'lose state') ftruncateSync(pod.lock.fd);
    if (change === 'restart' || change === 'lose state') await pod.useDataplane(backend);
    if (change === 'reorder') pod.links.reverse();
    if (change === 'regroup')
      node.groups = node.groups[networks[0].name]
        ? {}
        : Object.fromEntries(networks.map(({ name }) => [name, 'both']));
    if (typeof change === 'string') return node.publish();
    const web = services[change.publish ?? change.withdraw];
    if ('publish' in change)
      return node.publish(...objectsOn(web, places.set(web, networks[change.on]).get(web)!));
    places.delete(web);
    return node.withdraw(web.service());
  }

  test('a pod that is on a network twice moves to its other link while one has no carrier', async () => {
    await start();
    await pod.attach(networks[0], 'net3', { families: [family] });
    const web = new TestService(family);
    await node.publish(...web.objects(networks[0].servers(family).slice(0, 1)));
    const port = await networks[0].portOf(pod.namespace, 'net1');
    await networks[0].namespace.ip(`link set ${port} down`);
    await pod.sync();
    await hold(web);
    expect(held[0].first.source).toBe(pod.addresses.net3[family]);

    await networks[0].namespace.ip(`link set ${port} up`);
    await pod.sync();
    await expectAllHeld();
    await eventually(async () => {
      await pod.sync();
      await hold(web);
      expect(held.at(-1)!.first.source).toBe(pod.addresses.net1[family]);
    });
    await expectAllHeld();
  });
});
