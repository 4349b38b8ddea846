import { setImmediate } from 'node:timers/promises';
import { addGatewayMetrics } from '../../../src/gateway/metrics';
import { Netns } from '../../../src/linux/netns';
import { GATEWAY_INTERFACE } from '../../../src/model/api/balancer';
import { parsePrefix } from '../../../src/model/net/address';
import { type Dataplane, DATAPLANE_NAMES } from '../../../src/proxy/dataplane';
import { nftables } from '../../../src/proxy/nftables/dataplane';
import { dataplaneNamed } from '../../../src/proxy/select-dataplane';
import { Metrics } from '../../../src/telemetry/metrics';
import { Daemon } from '../../lab/daemon';
import type { Host } from '../../lab/host';
import { ask, seen, startLoad } from '../../lab/traffic';
import { eventually } from '../../support/eventually';
import { far, near, type Pod, primary, Rig, share, TARGET, VERSIONS } from './rig';

const [GATEWAY, CLIENT, OTHER_CLIENT] = [10, 30, 31];
const [WEB, LOCAL, SLOW, FAST, SPARE] = [101, 102, 103, 104, 105];
const SILENCE = { timeoutMs: 150 };
/** Some touch, hold or repeat others, and one reaches the last address. `OTHER_CLIENT` is in a gap. */
const MANY_RANGES = [
  ...Array.from({ length: 950 }, (_, index) => `2001:db8:${index * 2}::/48`),
  ...['224.0.0.0/3', 'ff00::/8', '10.2.0.0/16', '10.2.0.0/24', '10.2.0.0/16', 'fd00:2::/32', 'fd00:2::/64'],
  ...[29, CLIENT, 32].flatMap((host) => VERSIONS.map((version) => near(host, version))),
].map((text) => parsePrefix(text)!);

let rig: Rig;
let gateway: Pod, one: Pod, two: Pod;
let client: Host, otherClient: Host, farClient: Host, primaryClient: Host;

beforeAll(async () => {
  rig = await Rig.start();
  [gateway, one, two] = await Promise.all([rig.pod(GATEWAY), rig.backend(21), rig.backend(22)]);
  [client, otherClient] = await Promise.all([rig.host('near', CLIENT), rig.host('near', OTHER_CLIENT)]);
  [farClient, primaryClient] = await Promise.all([rig.host('far', CLIENT), rig.host('primary', CLIENT)]);
  await new Daemon(gateway, 'probe').start([gateway.probe, 'serve', '9464']);
  await gateway.ip(...[WEB, LOCAL, SLOW, FAST].flatMap((host) => sharedAddress('add', host)));
  await primaryClient.ip(...VERSIONS.map((v) => `route add ${near(WEB, v)} via ${primary(GATEWAY, v)}`));
  await otherClient.ip(
    ...VERSIONS.flatMap((v) =>
      [primary(21, v), near(22, v)].map((target) => `route add ${target} via ${near(GATEWAY, v)}`),
    ),
  );
});
afterAll(() => rig?.site.remove());

function sharedAddress(verb: string, host: number) {
  return [`${near(host, 4)}/32`, `${near(host, 6)}/128 noprefixroute`].map(
    (address) => `address ${verb} ${address} dev ${GATEWAY_INTERFACE}`,
  );
}

const ranges = (...texts: string[]) => texts.map((text) => parsePrefix(text)!);

function shares(to = [one, two]) {
  const each = (port: number, more = {}) => [
    { port, to, ...more },
    { port, to, protocol: 'UDP' as const, ...more },
    { port, to, protocol: 'SCTP' as const, target: TARGET.sctp, ...more },
  ];
  const throughput = [{ port: TARGET.throughput, target: TARGET.throughput, to: [one] }];
  return [
    share(WEB, [
      ...each(80),
      { port: 81, to, affinitySeconds: 600 },
      { port: 82, to: [] },
      {
        port: 83,
        to,
        sourceRanges: ranges(near(CLIENT, 4), near(CLIENT, 6), `${far(9, 4)}/24`, `${far(9, 6)}/64`),
      },
      { port: 84, to, sourceRanges: ranges('0.0.0.0/0') },
      ...Array.from({ length: 100 }, (_, index) => ({ port: 1000 + index, to, sourceRanges: MANY_RANGES })),
    ]),
    share(LOCAL, each(80, { keepsClient: true, to: [one, two] })),
    share(SLOW, [...throughput, { port: 80, protocol: 'UDP', to: [one] }], 20e6),
    share(FAST, throughput, 60e6),
  ];
}

describe.each(DATAPLANE_NAMES)('a gateway on %s', (name) => {
  let dataplane: Dataplane;

  beforeAll(async () => {
    dataplane = await dataplaneNamed(name);
    await gateway.balance(dataplane, shares());
    for (const pod of [one, two]) await pod.replyThrough(dataplane, [gateway]);
  });

  describe.each(VERSIONS)('IPv%d', (version) => {
    const web = (port = 80) => ({ address: near(WEB, version), port });
    const local = { address: near(LOCAL, version), port: 80 };
    const failures = async (...args: Parameters<typeof ask>) => (await ask(...args)).failures;

    test.each(['tcp', 'udp'] as const)('spreads %s from the link and from afar', async (protocol) => {
      for (const from of [client, farClient, one]) {
        const tally = await ask(from, { ...web(), protocol }, 40);
        expect(tally.failures).toEqual([]);
        expect(seen(tally, 'hostname')).toEqual([one.name, two.name]);
        expect(seen(tally, 'source')).toEqual([near(WEB, version)]);
      }
    });

    test('carries SCTP', async () => {
      expect(await rig.netTool.askSctp(farClient, web().address, 80)).toMatchObject({
        source: near(WEB, version),
      });
      expect(await rig.netTool.askSctp(client, local.address, 80)).toMatchObject({
        source: near(CLIENT, version),
      });
    });

    test('keeps a client with affinity on one backend, also across a whole apply', async () => {
      const before = seen(await ask(client, web(81), 30), 'hostname');
      expect(before).toHaveLength(1);
      for (const list of [[...shares(), share(SPARE, [], 1e6)], shares()]) {
        gateway.forget();
        expect((await gateway.balance(dataplane, list)).how).toBe('whole');
        expect(seen(await ask(client, web(81), 10), 'hostname')).toEqual(before);
      }
    });

    test("refuses unknown and empty ports, and its own server's, also from afar", async () => {
      for (const question of [web(79), web(82), web(9464), { ...web(79), protocol: 'udp' as const }]) {
        expect(await failures(farClient, question)).toEqual(['Connection refused']);
      }
      expect(await rig.netTool.askSctp(client, web().address, 79)).toEqual({ failure: 'Connection refused' });
      await farClient.run(['busybox', 'ping', '-c', '1', '-W', '1', web().address]);
    });

    test('drops sources outside the ranges', async () => {
      expect(await failures(client, web(83))).toEqual([]);
      expect(await failures(farClient, web(83))).toEqual([]);
      expect(await failures(otherClient, { ...web(83), ...SILENCE })).toEqual(['Connection timed out']);
      expect(await failures(client, version === 4 ? web(84) : { ...web(84), ...SILENCE })).toHaveLength(
        version === 4 ? 0 : 1,
      );
    });

    test('drops sources between many ranges, on each of many ports', async () => {
      for (const port of [1000, 1099]) {
        expect([await failures(client, web(port)), await failures(farClient, web(port))]).toEqual([[], []]);
        expect(await failures(otherClient, { ...web(port), ...SILENCE })).toEqual(['Connection timed out']);
      }
    });

    test('forwards nothing else, and nothing from its primary network', async () => {
      const probe = { port: TARGET.probe, protocol: 'udp' as const, ...SILENCE };
      const outcomes = await Promise.all([
        failures(otherClient, { address: primary(21, version), ...probe }),
        failures(otherClient, { address: near(22, version), ...probe }),
        failures(primaryClient, { ...web(), ...SILENCE }),
        failures(client, { address: near(GATEWAY, version), port: 9464, ...SILENCE }),
      ]);
      expect(outcomes.map(({ length }) => length)).toEqual([1, 1, 1, 1]);
      // The kubelet's probes come this way.
      expect(await failures(primaryClient, { address: primary(GATEWAY, version), port: 9464 })).toEqual([]);
    });

    test.each(['tcp', 'udp'] as const)("shows a Local port's backends the %s client", async (protocol) => {
      for (const [from, source] of [
        [client, near(CLIENT, version)],
        [farClient, far(CLIENT, version)],
      ] as const) {
        const tally = await ask(from, { ...local, protocol }, 40);
        expect(tally.failures).toEqual([]);
        expect(seen(tally, 'hostname')).toEqual([one.name, two.name]);
        expect(seen(tally, 'source')).toEqual([source]);
      }
    });

    test('lets a Local backend reach itself, and others reach it directly', async () => {
      const { answers, failures } = await ask(one, local, 40);
      expect(failures).toEqual([]);
      expect(new Set(answers.map(({ hostname, source }) => `${hostname} ${source}`))).toEqual(
        new Set([`${one.name} ${near(LOCAL, version)}`, `${two.name} ${near(21, version)}`]),
      );
      expect((await ask(client, { address: near(21, version), port: TARGET.probe })).failures).toEqual([]);
    });
  });

  test('where all gateways forward, only a backend with a return path sees the shared address', async () => {
    const ports = [
      { port: 80, to: [one], hasReturnPath: true },
      { port: 81, to: [one] },
      { port: 82, to: [two], target: 179 },
    ];
    await new Daemon(two, 'bgp').start([two.probe, 'serve', '179']);
    await gateway.balance(dataplane, [share(WEB, ports)], { sourcePorts: { first: 2000, last: 2999 } });
    for (const version of VERSIONS) {
      const sourceAt = async (port) =>
        seen(await ask(client, { address: near(WEB, version), port }), 'source')[0];
      expect([await sourceAt(80), await sourceAt(81)]).toEqual([near(WEB, version), near(GATEWAY, version)]);
      // A router would take the gateway's own address for that of its session.
      await eventually(async () => expect(await sourceAt(82)).toBe(near(WEB, version)));
      const entries = await gateway.run([
        'conntrack',
        '-L',
        '-f',
        `ipv${version}`,
        '-p',
        'tcp',
        '--dport',
        '82',
      ]);
      expect(entries).toMatch(/sport=179 dport=2\d{3} /);
    }
    await gateway.balance(dataplane, shares());
  });

  test('sends no redirect', async () => {
    for (const host of [client, one, two]) {
      const counters = await host.run(['nstat', '-asz', 'IcmpInRedirects', 'Icmp6InRedirects']);
      expect(counters.match(/Redirects +\d+/g)?.map((line) => line.split(/ +/)[1])).toEqual(['0', '0']);
    }
  });

  test('takes new backends by difference while shared addresses come and go, and disturbs no connection', async () => {
    const loads = VERSIONS.flatMap((version) =>
      [true, false].map((held) => startLoad(client, { address: near(LOCAL, version), port: 80, held })),
    );
    await Promise.all(loads.map((load) => load.advance(3)));
    await gateway.ip(...sharedAddress('add', SPARE));
    expect((await gateway.balance(dataplane, shares([two]))).how).toBe('difference');
    expect(seen(await ask(client, { address: near(WEB, 6), port: 80 }, 20), 'hostname')).toEqual([two.name]);
    await gateway.balance(dataplane, [...shares(), share(SPARE, [{ port: 80, to: [one] }], 1e6)]);
    await gateway.ip(...sharedAddress('del', SPARE));
    await gateway.balance(dataplane, shares());
    await Promise.all(loads.map((load) => load.advance(3)));
    for (const load of loads) expect((await load.stop()).failures).toEqual([]);
  });

  test("takes a new Service by difference, with its source ranges, its limit and its clients' addresses", async () => {
    const rules = () => gateway.run(['sh', '-c', 'nft --handle list chain ip byway filter-forward || true']);
    const before = await rules();
    const sourceRanges = ranges(near(CLIENT, 4));
    const added = share(SPARE, [{ port: 80, to: [one], keepsClient: true, sourceRanges }], 1e6);
    expect((await gateway.balance(dataplane, [added, ...shares()])).how).toBe('difference');
    await gateway.ip(...sharedAddress('add', SPARE));
    const question = { address: near(SPARE, 4), port: 80, timeoutMs: 500 };
    expect(seen(await ask(client, question, 3), 'source')).toEqual([near(CLIENT, 4)]);
    expect((await ask(farClient, question)).answers).toEqual([]);
    await gateway.ip(...sharedAddress('del', SPARE));
    expect((await gateway.balance(dataplane, shares())).how).toBe('difference');
    expect(await rules()).toBe(before);
  });

  test("holds each claim to its bandwidth each way, both families' together", async () => {
    const megabits = (direction: 'up' | 'down', host: number, version: 4 | 6) =>
      rig.netTool.megabits(client, direction, near(host, version), TARGET.throughput);
    for (const direction of ['up', 'down'] as const) {
      const [slow4, slow6, neighbour] = await Promise.all([
        megabits(direction, SLOW, 4),
        megabits(direction, SLOW, 6),
        megabits(direction, FAST, 6),
      ]);
      for (const rate of [slow4 + slow6, neighbour / 3]) {
        expect(rate).toBeGreaterThan(15);
        expect(rate).toBeLessThan(22);
      }
    }
  });

  test("its metrics are the link's own counters, with what the limits dropped", async () => {
    const metrics = new Metrics();
    const netns = Netns.open(gateway.netns)!;
    addGatewayMetrics(metrics, netns);
    const flood = `dd if=/dev/zero bs=1400 count=3000 >/dev/udp/${near(SLOW, 4)}/80`;
    await client.run(['bash', '-c', flood]);
    const json = async (command) =>
      JSON.parse(await gateway.run(`${command} dev ${GATEWAY_INTERFACE}`.split(' ')))[0];
    await eventually(async () => {
      const [{ stats64 }, root] = [await json('ip -s -j link show'), await json('tc -s -j qdisc show root')];
      expect(root.drops).toBeGreaterThan(0);
      expect((await metrics.render()).split('\n')).toEqual(
        expect.arrayContaining([
          `byway_gateway_bytes_total{direction="receive"} ${stats64.rx.bytes}`,
          `byway_gateway_bytes_total{direction="transmit"} ${stats64.tx.bytes}`,
          `byway_gateway_packets_total{direction="receive"} ${stats64.rx.packets}`,
          `byway_gateway_packets_total{direction="transmit"} ${stats64.tx.packets}`,
          `byway_gateway_limit_drops_total ${root.drops}`,
        ]),
      );
    }).finally(() => netns.close());
  });

  test("changes a claim's classes in place, and removes them with it", async () => {
    const rates = async () =>
      (await gateway.run(['tc', 'class', 'show', 'dev', GATEWAY_INTERFACE])).match(/(?<=rate )\w+/g);
    await gateway.balance(dataplane, [share(SLOW, [], 40e9)]);
    expect(await rates()).toEqual(['40Gbit', '40Gbit']);
    await gateway.balance(dataplane, []);
    expect(await rates()).toBeNull();
  });
});

test("its rules are read as planned while another writer commits, as the gateway's own process does", async () => {
  const [section] = (await gateway.balance(nftables, shares().slice(1))).sections;
  const writer = gateway.run([
    'sh',
    '-c',
    'for i in $(seq 150); do nft "add table netdev x; delete table netdev x"; done',
  ]);
  let isDone = false;
  void writer.finally(() => (isDone = true));
  const netns = Netns.open(gateway.netns)!;
  const digests = new Set<number>();
  for (; !isDone; await setImmediate()) digests.add((await nftables.readDigests(netns, ['gateway']))[0]!);
  await netns.close();
  expect([...digests]).toEqual([nftables.digestOf(section!)]);
});
