import { mkdirSync, writeFileSync } from 'node:fs';
import { formatAddress } from '../../../src/model/net/address';
import { Frr } from '../../lab/frr';
import { type HeldConnections, holdConnections } from '../../lab/held-connections';
import type { Host } from '../../lab/host';
import { ask, seen } from '../../lab/traffic';
import { eventually } from '../../support/eventually';
import { Balancer, PORT } from './balancer';
import { type Member, setPort, untilOneHolds } from './member';
import { far, near, onSubnet, Rig, ROUTER, second, TARGET, VERSIONS } from './rig';

const [MY_ASN, PEER_ASN, SECOND_ROUTER] = [4_200_000_001, 64500, 2];
const PASSWORD = "a$ecret;{with}#odd'chars\\";
const BFD = { intervalMs: 100, detectMultiplier: 3 };
const BGP = {
  myASN: MY_ASN,
  peers: [
    { peerAddress: near(ROUTER, 4), peerASN: PEER_ASN, passwordSecret: { name: 'tor' } },
    { peerAddress: near(SECOND_ROUTER, 6).toUpperCase(), peerASN: MY_ASN },
  ],
  communities: ['64500:100', 'large:4200000001:1:2'],
  bfd: BFD,
};

let rig: Rig;
let balancer: Balancer;
let router: Frr, secondRouter: Frr;
let client: Host;
let held: HeldConnections;

function givePassword({ pod }: Member, password = `${PASSWORD}\n`) {
  mkdirSync(pod.path('/run/byway/passwords/tor'), { recursive: true });
  writeFileSync(pod.path('/run/byway/passwords/tor/password'), password);
  return pod.run(['chown', '65532', '/run/byway']);
}

const untilRouted = (members = balancer.members, by = router) =>
  eventually(async () => {
    for (const version of VERSIONS)
      expect(await by.nextHopsTo(balancer.address(version))).toEqual(
        members.map(({ pod }) => near(pod.number, version)),
      );
  });

async function addGateways(count: number) {
  await balancer.addGateways(count, givePassword);
  await untilRouted();
}

const statesOf = ({ state }: Member) => state.sessions?.map((session) => session.state);

beforeAll(async () => {
  rig = await Rig.start();
  balancer = new Balancer(rig, { bgp: BGP, subnet: second });
  const listen = ['10.1.0.0/24', 'fd00:1::/64'];
  [router, secondRouter, client] = await Promise.all([
    Frr.start(rig.router, { asn: PEER_ASN, gatewayASN: MY_ASN, listen, password: PASSWORD }),
    rig
      .host('near', SECOND_ROUTER)
      .then((host) => Frr.start(host, { asn: MY_ASN, gatewayASN: MY_ASN, listen, bfd: false })),
    rig.host('far', 30),
    balancer.addBackends(2),
  ]);
  await addGateways(4);
});
afterAll(async () => {
  await held?.stop();
  await rig?.site.remove();
});

test('each gateway announces both families to both peers, with the communities, and takes no route', async () => {
  await untilRouted(balancer.members, secondRouter);
  for (const member of balancer.members) {
    await member.until(() =>
      expect(member.state.sessions).toEqual([
        { peerAddress: near(ROUTER, 4), state: 'Established', families: ['IPv4', 'IPv6'], bfd: true },
        { peerAddress: near(SECOND_ROUTER, 6), state: 'Established', families: ['IPv4', 'IPv6'], bfd: false },
      ]),
    );
    expect(member.state.announced!.map(formatAddress)).toEqual(
      VERSIONS.map((each) => balancer.address(each)),
    );
    expect(await member.metrics()).toContain(`byway_gateway_bgp_session_up{peer="${near(ROUTER, 4)}"} 1`);
    const routes = await member.pod.run(['birdc', '-s', '/run/byway/bird.ctl', 'show', 'route']);
    expect(routes.match(/^\S+\/\d+/gm)).toEqual([`${balancer.address(4)}/32`, `${balancer.address(6)}/128`]);
  }
  const { paths } = await router.show(`bgp ipv4 ${balancer.address(4)}/32`);
  expect(paths.map((path) => [path.community.string, path.largeCommunity.string])).toEqual(
    Array(4).fill(['64500:100', '4200000001:1:2']),
  );
});

test('the password is in no state, log or command line', async () => {
  const [member] = balancer.members;
  const commandLines = await member!.pod.run(['sh', '-c', 'cat /proc/[0-9]*/cmdline || true']);
  for (const text of [
    JSON.stringify(member!.state),
    member!.daemon.logs(),
    commandLines,
    await member!.metrics(),
  ])
    expect(text).not.toContain('$ecret');
});

test.each(VERSIONS)('four gateways each get 15 to 35%% of 2,000 IPv%d connections', async (version) => {
  const script = `add table inet count; delete table inet count; add table inet count;
    add chain inet count syn { type filter hook forward priority 9; }; add rule inet count syn tcp flags == syn counter`;
  for (const { pod } of balancer.members) await pod.run(['nft', script]);
  const { failures } = await ask(client, { address: balancer.address(version), port: PORT.affinity }, 2000);
  expect(failures).toEqual([]);
  for (const { pod } of balancer.members) {
    const count = Number(/packets (\d+)/.exec(await pod.run(['nft', 'list', 'table', 'inet', 'count']))![1]);
    expect(count).toBeGreaterThan(300);
    expect(count).toBeLessThan(700);
  }
});

test('a new client with affinity gets one backend through all gateways', async () => {
  const other = await rig.host('far', 31);
  for (const version of VERSIONS) {
    const tally = await ask(other, { address: balancer.address(version), port: PORT.affinity }, 50);
    expect(seen(tally, 'hostname')).toHaveLength(1);
  }
});

test('every gateway refuses and answers ping, and only the holder answers on the link', async () => {
  const neighbour = await rig.host('near', 30);
  await neighbour.ip(...onSubnet(second, 30).map((address) => `address add ${address} dev eth0 nodad`));
  for (const version of VERSIONS) {
    const address = balancer.address(version);
    expect((await ask(client, { address, port: 79 }, 30)).failures).toEqual(
      Array(30).fill('Connection refused'),
    );
    await client.run(['busybox', 'ping', '-c', '1', '-W', '1', address]);
    expect(await rig.netTool.whoHas(neighbour, address)).toEqual([
      await (await untilOneHolds(balancer.members)).pod.mac(),
    ]);
  }
});

test("a claim's bandwidth limits all gateways together, for many connections and for one", async () => {
  balancer.bitsPerSecond = 40e6;
  balancer.ports = [{ port: TARGET.throughput, target: TARGET.throughput, to: balancer.backends }];
  await balancer.sync();
  for (const [direction, count] of [
    ['up', 12],
    ['down', 12],
    ['down', 1],
  ] as const) {
    const beganMs = performance.now();
    const rates = await Promise.all(
      Array.from({ length: count }, () =>
        rig.netTool.megabits(client, direction, balancer.address(4), TARGET.throughput, 3000),
      ),
    );
    const total = rates.reduce((sum, rate) => sum + rate);
    expect(total).toBeGreaterThan(32);
    // On a busy machine they start apart, and each is faster for the time that it has fewer rivals.
    expect((total * 3000) / (performance.now() - beganMs)).toBeLessThan(44);
  }
  balancer.bitsPerSecond = undefined;
  await balancer.sync();
});

describe('connections go on', () => {
  beforeAll(async () => {
    held = await holdConnections(client, balancer.groups(20));
  });

  test("with the client's address under Local", async () => {
    for (const { address, answers } of (await held.expectKept()).filter(({ port }) => port === PORT.local))
      expect(answers).toEqual(
        balancer.backends.map(({ name }) => `${name} ${far(30, address.includes(':') ? 6 : 4)}`),
      );
  });

  test.each([
    ['is stopped', (member: Member) => member.daemon.stop()],
    ['is cut off', (member: Member) => setPort(member, 'nomaster')],
    ['loses its node', (member: Member) => member.pod.kill()],
  ])('when a gateway %s', async (_, event) => {
    const [member, ...others] = balancer.members;
    await event(member!);
    await untilRouted(others);
    await held.expectKept();
    await balancer.remove(member!);
  });

  test('when gateways are added, and the last of the first is killed', async () => {
    await addGateways(2);
    await held.expectKept();
    const [member, ...others] = balancer.members;
    await member!.kill();
    await untilRouted(others);
    await held.expectKept();
    await balancer.remove(member!);
  });

  test('when a gateway comes back after a cut, in which others began', async () => {
    const [member, ...others] = balancer.members;
    await setPort(member!, 'down');
    await untilRouted(others);
    const meanwhile = await holdConnections(client, balancer.groups(10));
    await setPort(member!, 'up');
    await untilRouted();
    await Promise.all([held.expectKept(), meanwhile.expectKept()]);
    await meanwhile.stop();
  });

  test('when BIRD is killed, and started anew, although the Secret is gone', async () => {
    const [member] = balancer.members;
    await givePassword(member!, '');
    await member!.pod.run(['sh', '-c', 'kill -s KILL $(cat /run/byway/bird.pid)']);
    await member!.until(() => member!.daemon.logs().includes('starting BIRD anew'));
    await member!.until(() => member!.state.announced !== undefined);
    await untilRouted();
    await held.expectKept();
  });
});

test('a session that is down says why', async () => {
  const [member] = balancer.members;
  await held.stop();
  await givePassword(member!, '');
  await member!.daemon.stop();
  await member!.start(BGP);
  for (const [password, state] of [
    ['', 'NoPassword'],
    ['a"b', 'InvalidPassword'],
    [PASSWORD, 'Established'],
    ['wrong', 'Down'],
  ]) {
    await givePassword(member!, password);
    await member!.until(() => expect(statesOf(member!)).toEqual([state, 'Established']));
  }
  await givePassword(member!);

  const peers = [
    { ...BGP.peers[0], peerASN: 64999 },
    { ...BGP.peers[1], peerASN: MY_ASN },
    { peerAddress: far(ROUTER, 4), peerASN: 1 },
  ];
  await secondRouter.configure('neighbor gateways remote-as 64998');
  await member!.daemon.stop();
  await member!.start({ ...BGP, peers });
  await member!.until(() => expect(statesOf(member!)).toEqual(['WrongPeerASN', 'WrongMyASN', 'NotOnLink']));
  expect(member!.state.announced).toBeUndefined();
  expect(await member!.pod.run(['curl', '-s', 'http://127.0.0.1:9465/readyz'])).toContain('bgp');
});
