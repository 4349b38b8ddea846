import { formatAddress } from '../../../src/model/net/address';
import { nftables } from '../../../src/proxy/nftables/dataplane';
import type { Host } from '../../lab/host';
import { ask, type Question, startLoad } from '../../lab/traffic';
import { eventually } from '../../support/eventually';
import { Member, order, setPort, untilOneHolds } from './member';
import { near, NEXT_HOPS, Rig, share, VERSIONS } from './rig';

const [WEB, ADDED] = [101, 102];

let rig: Rig;
let members: Member[];
let client: Host;
let holder: Member, standby: Member;

/** Without a retry by the client, whose cache the new holder must have corrected. */
async function expectServedBy(member: Member, host = WEB) {
  const mac = await member.pod.mac();
  await Promise.all(
    VERSIONS.map(async (version) => {
      const address = near(host, version);
      expect(await rig.netTool.whoHas(client, address)).toEqual([mac]);
      const { answers, failures } = await ask(client, { address, port: 80 }, 5);
      expect(failures).toEqual([]);
      expect(answers[0]?.source).toBe(address);
    }),
  );
}

async function whileUndisturbed(action: () => Promise<unknown>, question: Partial<Question>) {
  const loads = VERSIONS.map((version) =>
    startLoad(client, { address: near(WEB, version), port: 80, ...question }),
  );
  await Promise.all(loads.map((load) => load.advance(3)));
  await action();
  await Promise.all(loads.map((load) => load.advance(50)));
  for (const load of loads) expect((await load.stop()).failures).toEqual([]);
}

beforeAll(async () => {
  rig = await Rig.start();
  const [backend, ...pods] = await Promise.all([rig.backend(21), rig.pod(10), rig.pod(11)]);
  client = await rig.host('near', 30);
  const shares = [WEB, ADDED].map((host) => share(host, [{ port: 80, to: [backend] }]));
  for (const pod of pods) await pod.balance(nftables, shares);
  members = await Promise.all(pods.map((pod) => Member.create(pod)));
  await Promise.all(members.map((member) => member.start()));
  await order(members, [WEB]);
});
afterAll(() => rig?.site.remove());

beforeEach(async () => {
  await Promise.all(members.map((member) => member.untilRunning()));
  holder = await untilOneHolds(members);
  standby = members.find((member) => member !== holder)!;
});

test('one member answers, and forwards', () => expectServedBy(holder));

test('each member answers for its own next hops', async () => {
  for (const { pod } of members)
    for (const hop of NEXT_HOPS[pod.index]!)
      await eventually(async () =>
        expect(await rig.netTool.whoHas(client, formatAddress(hop))).toEqual([await pod.mac()]),
      );
});

test('adding and removing an address disturbs no connection', async () => {
  await whileUndisturbed(
    async () => {
      await order(members, [WEB, ADDED]);
      expect(await untilOneHolds(members)).toBe(holder);
      await expectServedBy(holder, ADDED);
      await order(members, [WEB]);
      await eventually(async () => expect(await rig.netTool.whoHas(client, near(ADDED, 6))).toEqual([]));
    },
    { held: true },
  );
  expect(holder.holds).toBe(true);
});

test('an invalid config changes nothing', async () => {
  const config = holder.state.orders;
  const hostile = [
    { routerID: '7\nnotify /bin/true' },
    { addresses: ['0a010065 }'] },
    { peers: [config!.own] },
  ];
  for (const line of ['{', ...hostile.map((change) => ({ ...config, ...change }))]) holder.send(line);
  await eventually(() => expect(holder.daemon.logs().match(/invalid config/g)).toHaveLength(4));
  expect(holder.state.orders).toEqual(config);
});

test('on SIGTERM the holder hands over, and it starts again as the standby without an agent', async () => {
  await holder.daemon.stop();
  expect(await untilOneHolds(members)).toBe(standby);
  await expectServedBy(standby);
  await whileUndisturbed(() => holder.start().then(() => holder.untilRunning()), { held: true });
  expect(await untilOneHolds(members)).toBe(standby);
});

test.each([
  ['its link is cut', 'down', 'up'],
  ['it is cut off with its link up', 'nomaster', 'master near'],
])('the standby takes over when %s, and one holder is left afterwards', async (_, cut, mend) => {
  await setPort(holder, cut);
  await untilOneHolds([standby]);
  await expectServedBy(standby);
  await setPort(holder, mend);
  await expectServedBy(await untilOneHolds(members));
});

test('a holder that stalls for a moment loses no connection, and one holder is left', async () => {
  const takeovers = () => standby.daemon.logs().split('(byway) Entering MASTER').length;
  const before = takeovers();
  await whileUndisturbed(() => holder.stall(0.6), { held: true, timeoutMs: 5000 });
  expect(takeovers()).toBe(before + 1);
  await expectServedBy(await untilOneHolds(members));
});

test('the fence silences a holder of which every process is frozen', async () => {
  await holder.daemon.signal('STOP');
  await holder.signalKeepalived('STOP');
  await untilOneHolds([standby]);
  await expectServedBy(standby);
  expect(await holder.pod.run(['ip', 'address'])).toContain(near(WEB, 4));
  for (const hop of NEXT_HOPS[holder.pod.index]!)
    expect(await rig.netTool.whoHas(client, formatAddress(hop))).toEqual([await standby.pod.mac()]);

  await holder.signalKeepalived('KILL');
  await holder.daemon.kill();
  await expectServedBy(standby);
  await holder.start();
  await holder.untilRunning();
  expect(await holder.pod.run(['ip', 'address'])).not.toContain(near(WEB, 4));
});

test.each(['STOP', 'KILL'])('a keepalived that got SIG%s is replaced', async (signal) => {
  const before = holder.keepalivedPids;
  await holder.signalKeepalived(signal);
  await untilOneHolds([standby]);
  await expectServedBy(standby);
  await eventually(() => expect(holder.keepalivedPids).not.toEqual(before));
  await holder.untilRunning();
  expect(await untilOneHolds(members)).toBe(standby);
});

test('VRRP also runs over IPv6', async () => {
  await Promise.all(members.map(({ daemon }) => daemon.stop()));
  for (const { pod } of members) await pod.run(['sh', '-c', 'rm /run/byway/orders-*']);
  await Promise.all(members.map((member) => member.start()));
  await order(members, [WEB], { version: 6 });
  const first = await untilOneHolds(members);
  await expectServedBy(first);
  await first.signalKeepalived('STOP');
  await expectServedBy(await untilOneHolds(members.filter((member) => member !== first)));
});
