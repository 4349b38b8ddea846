import { nftables } from '../../../src/proxy/nftables/dataplane';
import { silentRouterOf } from '../../../src/proxy/routes/probe-routers';
import { plansOf } from '../../../src/proxy/section';
import { Host } from '../../lab/host';
import { ask } from '../../lab/traffic';
import { eventually } from '../../support/eventually';
import { Member, order, untilOneHolds } from './member';
import { near, onSubnet, type Pod, Rig, second, share, VERSIONS } from './rig';

const [GATEWAY, CLIENT, WEB, ABSENT_ROUTER] = [10, 30, 130, 2];

let rig: Rig;
let gateway: Pod, backend: Pod, client: Host;

const shares = () => [
  share(
    WEB,
    (['TCP', 'UDP'] as const).map((protocol) => ({ protocol, port: 80, to: [backend] })),
    undefined,
    second,
  ),
];
const balance = () => gateway.balance(nftables, shares(), { router: ABSENT_ROUTER });
const defaultRoutes = async () =>
  (
    await gateway.run(['sh', '-c', 'ip route show default table 9800; ip -6 route show default table 9800'])
  ).match(/(?<=^default )\w+ \S+/gm);

beforeAll(async () => {
  rig = await Rig.start();
  [gateway, backend] = await Promise.all([rig.pod(GATEWAY), rig.backend(21)]);
  client = new Host(rig.site, 'client');
  await client.powerOn();
  await client.run(['sh', '-c', 'echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter']);
  await client.plugIn('near', 'eth0', onSubnet(second, CLIENT));
  await balance();
  const member = await Member.create(gateway);
  await member.start();
  await order([member], [WEB], { subnet: second });
  await untilOneHolds([member]);
});
afterAll(() => rig?.site.remove());

test.each(VERSIONS)('without a router, an IPv%d client in the second subnet is answered', async (version) => {
  for (const protocol of ['tcp', 'udp'] as const) {
    const { answers, failures } = await ask(client, { address: second(WEB, version), port: 80, protocol }, 3);
    expect(failures).toEqual([]);
    expect(answers[0]).toMatchObject({ hostname: backend.name, source: near(GATEWAY, version) });
    // The client still knows the gateway, which now has to ask for the client.
    await gateway.ip('neighbour flush all');
  }
});

test('a router that appears is used, also by the next agent, and stays in use through its outage', async () => {
  expect(await defaultRoutes()).toEqual(['dev net1', 'dev net1']);
  const router = await rig.host('near', ABSENT_ROUTER);
  const viaRouter = VERSIONS.map((version) => `via ${near(ABSENT_ROUTER, version)}`);
  await eventually(async () => {
    await balance();
    expect(await defaultRoutes()).toEqual(viaRouter);
  });
  expect(plansOf((await balance()).sections).map(silentRouterOf)).toEqual([undefined, undefined]);

  await router.ip('link set eth0 down');
  await gateway.ip('neighbour flush all');
  for (const isNextAgent of [false, true]) {
    if (isNextAgent) gateway.forget();
    await balance();
    expect(await defaultRoutes()).toEqual(viaRouter);
  }
});
