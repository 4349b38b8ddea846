import type { Family } from '../../../../src/model/net/address';
import { ask, seen, startLoad } from '../../../lab/traffic';
import { eventually } from '../../../support/eventually';
import { answer, fate, LOST, NOT_SENT, REFUSED } from './fate';
import type { Namespace } from './namespace';
import { type Network, OTHER_TARGET_PORT, TARGET_PORT } from './network';
import { NODE, type Proxy, TestService } from './objects';
import { connect, sendSctpInit, sendStraySegments } from './packets';

export interface Stage {
  proxy: Proxy;
  /** Where the backends are. */
  network: Network;
  /** A pod that also serves, with a second address. */
  client: Namespace;
  source: string;
  otherSource: string;
}

/** Where a proxy departs from Byway. docs/services.md lists these. */
export interface Departures {
  refusesByIcmp?: boolean;
  keepsFlowsWithoutEndpoints?: boolean;
  masqueradesHairpin?: boolean;
  sparesSctpFlows?: boolean;
  mayAnswerStrayReplies?: boolean;
}

const UDP = { protocol: 'udp' } as const;
const UNREADY = { conditions: { ready: false, serving: false } };
const LEAVING = { conditions: { ready: false, serving: true, terminating: true } };
const HERE = { nodeName: NODE.name };
const THERE = { nodeName: 'there' };
const AFFINITY = { sessionAffinity: 'ClientIP' };
const LOCAL = { internalTrafficPolicy: 'Local' };

const hints = (zone?: string, node?: string) => ({
  hints: { forZones: zone && [{ name: zone }], forNodes: node && [{ name: node }] },
});

/** What a Service does to packets, whoever the proxy is. */
export function serviceScenarios(family: Family, stage: () => Stage, departures: Departures = {}) {
  const published = new Map<string, object>();
  const proxy: Proxy = {
    publish(...objects) {
      for (const object of objects) published.set(object.metadata.name, object);
      return stage().proxy.publish(...objects);
    },
    withdraw(...objects) {
      for (const object of objects) published.delete(object.metadata.name);
      return stage().proxy.withdraw(...objects);
    },
  };
  const datagramRefused = departures.refusesByIcmp ? REFUSED : NOT_SENT;
  afterEach(() => proxy.withdraw(...published.values()));

  let network: Network, client: Namespace, source: string, otherSource: string;
  let web: TestService, a: string, b: string, c: string, d: string;
  beforeEach(() => {
    ({ network, client, source, otherSource } = stage());
    [a, b, c, d] = network.servers(family);
    web = new TestService(family);
  });

  /** Publishes endpoints on a, b, c and d, in that order, and names those that get connections. */
  async function chosen(endpoints: object[], spec = {}) {
    const servers = network.servers(family);
    await proxy.publish(
      ...web.objects(
        endpoints.map((fields, i) => ({ address: servers[i], ...fields })),
        spec,
      ),
    );
    return (await fate(client, web)).map((address) => 'abcd'[servers.indexOf(address)] ?? address).join('');
  }

  /** An ICMP error may end a connect() only when the SYN is sent again, a second later. */
  async function expectRefusal(port = web.port) {
    if (departures.refusesByIcmp)
      await expect(connect(client, { ...web, port })).rejects.toThrow('ECONNREFUSED');
    else expect(await fate(client, web, { port })).toEqual(REFUSED);
  }

  describe('balancing', () => {
    test.each(['tcp', 'udp'] as const)(
      "%s is spread evenly, and keeps the client's address",
      async (protocol) => {
        await proxy.publish(...web.objects([a, b, c]));
        const tally = await ask(client, { ...web, protocol }, 900);
        expect(tally.failures).toEqual([]);
        expect([seen(tally, 'source'), seen(tally, 'port')]).toEqual([[source], [TARGET_PORT]]);
        // Six standard deviations.
        for (const backend of [a, b, c]) {
          expect(
            Math.abs(tally.answers.filter(({ address }) => address === backend).length - 300),
          ).toBeLessThan(85);
        }
      },
    );

    test('a pod reaches itself', async () => {
      await proxy.publish(...web.objects([source]));
      for (const protocol of ['tcp', 'udp'] as const) {
        const seenAs = await answer(client, web, { protocol });
        expect(seenAs.address).toBe(source);
        expect(seenAs.source === source).toBe(!departures.masqueradesHairpin);
      }
    });

    test('a port with 1,000 endpoints reaches all parts of the list', async () => {
      const all = Array.from({ length: 1000 }, (_, index) => network.far(family, index + 1));
      const parts = Array.from({ length: 10 }, (_, part) => all.slice(part * 100, part * 100 + 100));
      const slices = parts.map((part, suffix) => web.slice(part, { suffix }));
      await proxy.publish(web.service({ ports: web.service().spec.ports.slice(0, 1) }), ...slices);
      const reached = await fate(client, web, {}, 300);
      expect(all).toEqual(expect.arrayContaining(reached));
      for (const part of parts)
        expect(part.filter((each) => reached.includes(each)).length).toBeGreaterThan(2);
    });
  });

  describe('conditions', () => {
    test('only ready endpoints get connections, and unset means ready', async () => {
      expect(await chosen([{}, { conditions: { ready: true } }, UNREADY, LEAVING])).toBe('ab');
    });

    test('without ready endpoints, those that are serving and terminating do', async () => {
      const gone = { conditions: { ready: false, serving: false, terminating: true } };
      const unsetServing = { conditions: { ready: false, terminating: true } };
      expect(await chosen([UNREADY, LEAVING, gone, unsetServing])).toBe('bd');
    });

    test('one that is serving but neither ready nor terminating never does', async () => {
      await proxy.publish(...web.objects([{ address: a, conditions: { ready: false, serving: true } }]));
      await expectRefusal();
    });

    test('one that is published as ready does, though it is not serving', async () => {
      expect(await chosen([{ conditions: { ready: true, serving: false } }, LEAVING])).toBe('a');
    });
  });

  describe('ports and slices', () => {
    const ports = [
      { name: 'one', protocol: 'TCP', port: 80 },
      { name: 'two', protocol: 'TCP', port: 81 },
    ];
    const to = (name: string, port: number, protocol = 'TCP') => ({ name, protocol, port });

    test('ports are joined by name and protocol, slice by slice', async () => {
      await proxy.publish(
        web.service({ ports }),
        web.slice([a], { ports: [to('two', OTHER_TARGET_PORT), to('one', TARGET_PORT)] }),
        web.slice([b], { suffix: 'b', ports: [to('one', OTHER_TARGET_PORT), to('two', TARGET_PORT, 'UDP')] }),
      );
      const reached = async (port: number) =>
        new Set(
          (await ask(client, { ...web, port }, 40)).answers.map((each) => `${each.address} ${each.port}`),
        );
      expect(await reached(80)).toEqual(new Set([`${a} ${TARGET_PORT}`, `${b} ${OTHER_TARGET_PORT}`]));
      expect(await reached(81)).toEqual(new Set([`${a} ${OTHER_TARGET_PORT}`]));
    });

    test('removing one port leaves the other working throughout', async () => {
      await proxy.publish(
        web.service({ ports }),
        web.slice([a], { ports: ports.map(({ name }) => to(name, TARGET_PORT)) }),
      );
      const load = startLoad(client, { ...web, intervalMs: 1 });
      await load.advance();
      await proxy.publish(web.service({ ports: ports.slice(0, 1) }));
      await load.advance();
      expect((await load.stop()).failures).toEqual([]);
      expect((await ask(client, { ...web, port: 81, timeoutMs: 100 })).answers).toEqual([]);
    });

    test('an endpoint in three slices counts once', async () => {
      await proxy.publish(...web.objects([a, b]), ...['b', 'c'].map((suffix) => web.slice([a], { suffix })));
      const { answers } = await ask(client, { ...web, ...UDP }, 1000);
      expect(Math.abs(answers.filter(({ address }) => address === a).length - 500)).toBeLessThan(95);
    });

    test('an endpoint that moves between slices never vanishes', async () => {
      await proxy.publish(...web.objects([a]));
      const load = startLoad(client, { ...web, intervalMs: 1 });
      await load.advance();
      await proxy.publish(web.slice([a], { suffix: 'b' }));
      await proxy.withdraw(web.slice([]));
      await load.advance();
      expect((await load.stop()).failures).toEqual([]);
    });

    test("only an endpoint's first address counts, and no slice of names or of the other family", async () => {
      const other = family === 'IPv4' ? 'IPv6' : 'IPv4';
      await proxy.publish(
        ...web.objects([{ addresses: [a, b] }]),
        web.slice(['backend.example'], { suffix: 'names', addressType: 'FQDN' }),
        web.slice(network.servers(other), { suffix: 'other', addressType: other }),
      );
      expect(await fate(client, web)).toEqual([a]);
    });

    test('an ExternalName has no rules, and a change of type adds or removes them', async () => {
      await proxy.publish(...web.objects([a]));
      await proxy.publish({
        ...web.service(),
        spec: { type: 'ExternalName', externalName: 'backend.example' },
      });
      expect((await ask(client, { ...web, timeoutMs: 100 })).answers).toEqual([]);
      await proxy.publish(web.service());
      expect(await fate(client, web)).toEqual([a]);
    });
  });

  describe('affinity', () => {
    const pinned = async (question = {}) => {
      const reached = await fate(client, web, question, 20);
      expect(reached).toEqual([expect.stringMatching(/^[\da-f.:]+$/)]);
      return reached[0];
    };
    const many = () => Array.from({ length: 20 }, (_, index) => network.far(family, index + 1));

    test('survives other changes, and ends when the backend leaves', async () => {
      await proxy.publish(...web.objects(many(), AFFINITY));
      const first = await pinned();
      await proxy.publish(...new TestService(family).objects([a]));
      expect(await pinned()).toBe(first);
      await proxy.publish(web.slice([a, ...many()]));
      expect(await pinned()).toBe(first);

      await proxy.publish(web.slice([a, ...many().filter((address) => address !== first)]));
      const second = await pinned();
      expect(second).not.toBe(first);
      await proxy.publish(web.slice([a, ...many()]));
      expect(await pinned()).toBe(second);
    });

    test('is for each client and each port', async () => {
      const ports = [1, 2, 3, 4, 5, 6].map((port) => ({ name: `p${port}`, protocol: 'TCP', port }));
      const targets = ports.map((port) => ({ ...port, port: TARGET_PORT }));
      await proxy.publish(web.service({ ...AFFINITY, ports }), web.slice(many(), { ports: targets }));
      const [own, others] = [[], []] as string[][];
      for (const { port } of ports) {
        own.push(await pinned({ port }));
        const connection = await connect(client, { ...web, port }, otherSource);
        others.push((await connection.ask()).address);
        connection.close();
      }
      expect(new Set(own).size).toBeGreaterThan(1);
      expect(others).not.toEqual(own);
    });

    test('lasts while connections keep coming, and ends after the timeout', async () => {
      const services = [web, ...[1, 2, 3, 4].map(() => new TestService(family))];
      const spec = {
        ...AFFINITY,
        sessionAffinityConfig: { clientIP: { timeoutSeconds: 1 } },
        ports: web.service().spec.ports.slice(0, 1),
      };
      await proxy.publish(...services.flatMap((service) => service.objects(many(), spec)));
      const picks = () =>
        Promise.all(services.slice(1).map(async (each) => (await answer(client, each)).address));
      const before = await picks();
      // These take longer than the timeout, for which the other Services stay idle.
      const busy = await ask(client, { ...web, intervalMs: 20 }, 60);
      expect(seen(busy, 'address')).toHaveLength(1);
      expect(await picks()).not.toEqual(before);
    });
  });

  describe('internalTrafficPolicy: Local', () => {
    test("uses this node's endpoints, and falls back among them alone", async () => {
      expect(await chosen([HERE, THERE, { ...HERE, ...LEAVING }, {}], LOCAL)).toBe('a');
      expect(await chosen([{ ...HERE, ...UNREADY }, THERE, { ...HERE, ...LEAVING }], LOCAL)).toBe('c');
    });

    test('drops if all are elsewhere, and refuses if there are none', async () => {
      await proxy.publish(...web.objects([{ address: a, ...THERE }], LOCAL));
      expect(await fate(client, web, { timeoutMs: 200 })).toEqual(LOST);
      await proxy.publish(web.slice([]));
      await expectRefusal();
    });
  });

  test.each([
    ['this zone', [hints('zone-a'), hints('zone-b'), hints('zone-a')], 'ac'],
    ['this node before this zone', [hints('zone-a', 'here'), hints('zone-a', 'there')], 'a'],
    ['this zone if no hint names this node', [hints('zone-a', 'there'), hints('zone-b', 'there')], 'a'],
    [
      'this zone if one lacks a node hint',
      [hints('zone-a', 'here'), hints('zone-a'), hints('zone-b', 'there')],
      'ab',
    ],
    ['all if no hint names this zone', [hints('zone-b'), hints('zone-c')], 'ab'],
    ['all if a ready one lacks its hint', [hints('zone-a'), hints('zone-b'), {}], 'abc'],
    ['this zone though an unready one lacks its hint', [hints('zone-a'), hints('zone-b'), UNREADY], 'a'],
    [
      'all that are terminating',
      [
        { ...hints('zone-a'), ...LEAVING },
        { ...hints('zone-b'), ...LEAVING },
      ],
      'ab',
    ],
  ])('hints choose %s', async (_, endpoints, expected) => {
    expect(await chosen(endpoints)).toBe(expected);
  });

  describe('refusal', () => {
    test('comes at once without endpoints', async () => {
      await proxy.publish(web.service());
      await expectRefusal();
      expect(await fate(client, web, UDP)).toEqual(datagramRefused);
    });

    test('comes at once on an unknown port', async () => {
      await proxy.publish(...web.objects([a]));
      await expectRefusal(81);
      expect(await fate(client, web, { port: 81, ...UDP })).toEqual(datagramRefused);
    });
  });

  describe('flows', () => {
    const flow = () => startLoad(client, { ...web, ...UDP, held: true, intervalMs: 2, timeoutMs: 200 });
    const reaches = (load, address: string) =>
      eventually(() => expect(load.answers.at(-1)?.address).toBe(address), {
        intervalMs: 10,
        timeoutMs: 10_000,
      });

    test('a TCP connection outlives its endpoint, and all endpoints', async () => {
      await proxy.publish(...web.objects([a]));
      const connection = await connect(client, web);
      for (const endpoints of [[b], []]) {
        await proxy.publish(web.slice(endpoints));
        expect((await connection.ask()).address).toBe(a);
      }
      connection.close();
    });

    test('a UDP flow stays while its backend serves, and then moves', async () => {
      await proxy.publish(...web.objects([a]));
      const load = flow();
      await reaches(load, a);
      await proxy.publish(web.slice([{ address: a, ...LEAVING }, b, c, d]));
      await load.advance();
      expect(seen(load, 'address')).toEqual([a]);
      await proxy.publish(web.slice([{ address: a, ...UNREADY }, b]));
      await reaches(load, b);
      await load.stop();
    });

    test("a UDP flow follows a change of the backend's port alone", async () => {
      await proxy.publish(...web.objects([a]));
      const load = flow();
      await reaches(load, a);
      await proxy.publish(web.slice([a], { target: OTHER_TARGET_PORT }));
      await eventually(() => expect(load.answers.at(-1).port).toBe(OTHER_TARGET_PORT), {
        intervalMs: 10,
        timeoutMs: 10_000,
      });
      await load.stop();
    });

    test('a UDP flow is refused when the last endpoint goes, and resumes with the next', async () => {
      await proxy.publish(...web.objects([a]));
      const load = flow();
      await reaches(load, a);
      await proxy.publish(web.slice([]));
      if (departures.keepsFlowsWithoutEndpoints) {
        await load.advance();
        expect(load.failures).toEqual([]);
      } else {
        await eventually(() => expect(load.failures).toContain(datagramRefused[0]), { intervalMs: 10 });
      }
      await proxy.publish(web.slice([b]));
      await reaches(load, b);
      await load.stop();
    });

    test('a UDP flow that is older than its Service gets through', async () => {
      await proxy.publish(...new TestService(family).objects([a]));
      const load = startLoad(client, { ...web, ...UDP, held: true, intervalMs: 2, timeoutMs: 20 });
      await load.advance(2);
      await proxy.publish(...web.objects([b]));
      await reaches(load, b);
      await load.stop();
    });

    test('an SCTP INIT is translated, and follows a change of backend', async () => {
      const sent = async () => {
        await network.arrivals(family);
        await sendSctpInit(client, { address: source, port: 5000 }, web);
        return eventually(async () => (await network.arrivals(family)).at(0) ?? false, {
          intervalMs: 10,
          timeoutMs: 5000,
        });
      };
      await proxy.publish(...web.objects([a]));
      expect(await sent()).toEqual({ source, address: a, port: TARGET_PORT });
      await proxy.publish(web.slice([b]));
      expect(await sent()).toEqual({
        source,
        address: departures.sparesSctpFlows ? a : b,
        port: TARGET_PORT,
      });
    });

    test('a reply out of the window resets nothing', async () => {
      await proxy.publish(...web.objects([a]));
      // Below the ephemeral range. With the port of an earlier test's connection to this backend, NAT would give it
      // another, and the segments would belong to that earlier connection.
      const connection = await connect(client, web, source, 20_000);
      await connection.ask();
      await network.arrivals(family, 'resets');
      const clientEnd = { address: source, port: connection.localPort };
      await sendStraySegments(network.namespace, { address: a, port: TARGET_PORT }, clientEnd);
      expect((await connection.ask()).address).toBe(a);
      // Connections of earlier tests may still be ending.
      const resets = await network.arrivals(family, 'resets');
      const own = resets.filter(({ port }) => port === connection.localPort);
      if (!departures.mayAnswerStrayReplies) expect(own).toEqual([]);
      connection.close();
    });
  });
}
