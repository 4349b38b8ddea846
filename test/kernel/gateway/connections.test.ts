import { generateKeyPairSync } from 'node:crypto';
import { iptables } from '../../../src/proxy/iptables/dataplane';
import { type HeldConnections, holdConnections } from '../../lab/held-connections';
import type { Host } from '../../lab/host';
import { ask, seen } from '../../lab/traffic';
import { eventually } from '../../support/eventually';
import { Balancer, PORT, VIP } from './balancer';
import { Member, order, setPort, untilOneHolds } from './member';
import { far, near, Rig, VERSIONS } from './rig';

const EACH = 20;

let rig: Rig;
let balancer: Balancer;
let client: Host;
let held: HeldConnections;

async function start(options = {}) {
  rig = await Rig.start();
  balancer = new Balancer(rig, options);
  [client] = await Promise.all([rig.host('far', 30), balancer.addBackends(2)]);
  await balancer.addGateways(2);
  await untilOneHolds(balancer.members);
  held = await holdConnections(client, balancer.groups(EACH));
}

async function stop() {
  await held?.stop();
  await rig?.site.remove();
}

/** Leaves a new gateway as the standby, which never saw these connections begin. */
async function loseHolder(event: (holder: Member) => Promise<unknown>) {
  const holder = await untilOneHolds(balancer.members);
  await event(holder);
  await held.expectKept();
  await balancer.remove(holder);
  await balancer.addGateways(1);
  await held.expectKept();
}

/** As for a moment when its namespace ends. */
async function withoutRules(holder: Member) {
  await holder.pod.run(['sh', '-c', 'nft flush ruleset && sleep 0.3']);
  await setPort(holder, 'down');
}

/** Gives what asks for the backends that each of some clients reaches, in each family. */
async function affinityClients() {
  const clients = await Promise.all([31, 32, 33, 34].map((number) => rig.host('far', number)));
  const reached = async (from: Host, version: 4 | 6) =>
    seen(await ask(from, { address: balancer.address(version), port: PORT.affinity }, 3), 'hostname');
  return () => Promise.all(clients.flatMap((from) => VERSIONS.map((version) => reached(from, version))));
}

const entriesOn = async ({ pod }: Member, ...filter: string[]) =>
  (await pod.run(['conntrack', '-L', '-d', balancer.address(4), ...filter])).split('\n').filter(Boolean);

describe('with nftables', () => {
  beforeAll(() => start());
  afterAll(stop);

  test('each kind of connection has both backends, which see the shared address or the client', async () => {
    for (const { address, port, answers } of await held.expectKept()) {
      const source = port === PORT.local ? far(30, address.includes(':') ? 6 : 4) : address;
      expect(answers).toEqual(balancer.backends.map(({ name }) => `${name} ${source}`));
    }
  });

  test.each([
    ['is stopped', (holder: Member) => holder.daemon.stop()],
    ['loses its link', (holder: Member) => setPort(holder, 'down')],
    ['is killed', (holder: Member) => holder.kill()],
    ['loses its rules, and then its link', withoutRules],
    ['loses its node', (holder: Member) => holder.pod.kill()],
  ])('connections go on when the holder %s', (_, event) => loseHolder(event));

  test('those that began on either side of a partition go on when it heals', async () => {
    const holder = await untilOneHolds(balancer.members);
    await setPort(holder, 'nomaster');
    await holder.until(() => holder.state.unsynced?.length === 1);
    const meanwhile = await holdConnections(
      client,
      balancer.groups(EACH).filter(({ kind }) => kind !== 'udp'),
    );
    await setPort(holder, 'master near');
    await holder.until(() => holder.state.unsynced?.length === 0);
    await loseHolder((next) => next.daemon.stop());
    await meanwhile.expectKept();
    await meanwhile.stop();
  });

  test("those that end while the standby is cut off don't come back with it", async () => {
    const address = balancer.address(4);
    const ending = await holdConnections(client, [{ address, port: PORT.cluster, kind: 'idle', count: 5 }]);
    const open = (member: Member) => entriesOn(member, '-p', 'tcp', '--state', 'ESTABLISHED');
    const holder = await untilOneHolds(balancer.members);
    const standby = balancer.members.find((member) => member !== holder)!;
    const { length } = await open(holder);
    await eventually(async () => expect(await open(standby)).toHaveLength(length));
    await setPort(standby, 'down');
    await holder.until(() => holder.state.unsynced?.length === 1);
    await holder.pod.run(['sh', '-c', 'echo 1 >/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_time_wait']);
    const before = (await entriesOn(holder, '-p', 'tcp')).length;
    await ending.stop();
    await eventually(async () => (await entriesOn(holder, '-p', 'tcp')).length <= before - 5);
    await setPort(standby, 'up');
    for (const member of [standby, holder]) {
      await member.until(() => member.state.unsynced?.length === 0);
      await eventually(async () => expect(await open(member)).toHaveLength(length - 5));
    }
  });

  test('a client keeps its backend through more backends and two failovers', async () => {
    const backendsOf = await affinityClients();
    const before = await backendsOf();
    expect(before.flat()).toHaveLength(before.length);
    await balancer.addBackends(3);
    await balancer.sync();
    for (let round = 0; round < 2; round++) await loseHolder((holder) => holder.daemon.stop());
    expect(await backendsOf()).toEqual(before);
  });

  test("the standby's copy of a busy UDP flow is renewed before it expires", async () => {
    const holder = await untilOneHolds(balancer.members);
    const standby = balancer.members.find((member) => member !== holder)!;
    await standby.pod.run(['conntrack', '-U', '-p', 'udp', '-d', balancer.address(4), '-t', '100']);
    await holder.pod.run(['conntrack', '-U', '-p', 'udp', '-d', balancer.address(4), '-t', '100']);
    await eventually(async () => {
      const seconds = (await entriesOn(standby, '-p', 'udp')).map((line) => Number(line.split(/ +/)[2]));
      expect(seconds).toHaveLength(EACH);
      expect(Math.min(...seconds)).toBeGreaterThan(120);
    });
  });

  test('a sole gateway that is told to stop serves until a successor has its connections', async () => {
    const holder = await untilOneHolds(balancer.members);
    await balancer.remove(balancer.members.find((member) => member !== holder)!);
    await holder.daemon.signal('TERM');
    await holder.until(() => holder.daemon.logs().includes('waiting for a member'));
    await held.expectKept();
    await balancer.addGateways(1);
    await eventually(() => !holder.daemon.isRunning);
    await balancer.remove(holder);
    await held.expectKept();
  });

  test('a stranger gets no state and gives none, also from the address of a member', async () => {
    const [member] = balancer.members;
    const stranger = await Member.create(await rig.pod(60));
    await stranger.start();
    const planted = [
      '-p',
      'tcp',
      '-s',
      far(99, 4),
      '-d',
      balancer.address(4),
      '--sport',
      '1',
      '--dport',
      '2',
    ];
    await stranger.pod.run([
      'conntrack',
      '-I',
      ...planted,
      '--state',
      'ESTABLISHED',
      '-u',
      'SEEN_REPLY',
      '-t',
      '600',
      '--dst-nat',
      near(21, 4),
    ]);
    // The member is told of that address, but with a key that the stranger lacks.
    const other = generateKeyPairSync('x25519').publicKey.export({ format: 'jwk' }).x;
    await order([member!, stranger], [VIP], {
      keyOf: (each) => (each === stranger ? other : each.state.publicKey),
      waits: false,
    });
    await stranger.until(() => stranger.state.unsynced?.length === 1);
    await member!.until(() => member!.state.unsynced?.length === 1);
    await held.expectKept();
    expect(await entriesOn(stranger)).toHaveLength(1);
    expect(await entriesOn(member!, '-s', far(99, 4))).toEqual([]);
    expect(stranger.state.orders).toBeUndefined();

    // The same two, once the key is the right one.
    await order([member!, stranger], [VIP]);
    await eventually(async () => expect(await entriesOn(member!, '-s', far(99, 4))).toHaveLength(1));
    await stranger.pod.kill();
    await member!.pod.run(['conntrack', '-D', '-s', far(99, 4)]);
  });

  test('copies close with their connections', async () => {
    await balancer.addGateways(1);
    await held.stop();
    for (const member of balancer.members)
      await eventually(async () =>
        expect(await entriesOn(member, '-p', 'tcp', '--state', 'ESTABLISHED')).toEqual([]),
      );
  });

  test('a connection that no member knows is reset, not left hanging', async () => {
    held = await holdConnections(client, [
      { address: balancer.address(4), port: PORT.cluster, kind: 'busy', count: 1 },
    ]);
    const [standby] = balancer.members.filter(({ holds }) => !holds);
    await standby!.daemon.stop();
    await (await untilOneHolds(balancer.members)).pod.run(['conntrack', '-D', '-d', balancer.address(4)]);
    for (const backend of balancer.backends) await backend.run(['ss', '--kill', 'state', 'established']);
    expect((await held.check())[0]!.lost).toEqual(['ECONNRESET']);
  });
});

describe('with iptables', () => {
  beforeAll(() => start({ dataplane: iptables('nft') }));
  afterAll(stop);

  test('connections go on when the holder loses its node', () => loseHolder((holder) => holder.pod.kill()));

  test('a client keeps its backend through a failover, while the backends are the same', async () => {
    await balancer.addBackends(1);
    await balancer.sync();
    const backendsOf = await affinityClients();
    const before = await backendsOf();
    expect(new Set(before.flat()).size).toBe(3);
    await loseHolder((holder) => holder.daemon.stop());
    expect(await backendsOf()).toEqual(before);
  });
});
