import { iptables } from '../../../src/proxy/iptables/dataplane';
import { type HeldConnections, holdConnections } from '../../lab/held-connections';
import type { Host } from '../../lab/host';
import { ask, seen } from '../../lab/traffic';
import { eventually } from '../../support/eventually';
import { Balancer, PORT } from './balancer';
import { type Member, setPort, untilOneHolds } from './member';
import { far, Rig, VERSIONS } from './rig';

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

  test('a client keeps its backend through more backends and two failovers', async () => {
    const clients = await Promise.all([31, 32, 33, 34].map((number) => rig.host('far', number)));
    const backendsOf = () =>
      Promise.all(
        clients.flatMap((each) =>
          VERSIONS.map(async (version) =>
            seen(await ask(each, { address: balancer.address(version), port: PORT.affinity }, 3), 'hostname'),
          ),
        ),
      );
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
});
