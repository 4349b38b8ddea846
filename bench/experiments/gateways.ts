import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dataplane } from '../../src/proxy/dataplane';
import { iptables } from '../../src/proxy/iptables/dataplane';
import { nftables } from '../../src/proxy/nftables/dataplane';
import { Balancer } from '../../test/kernel/gateway/balancer';
import { type Member, portOf, setPort, untilOneHolds } from '../../test/kernel/gateway/member';
import { far, near, Rig, ROUTER, second, TARGET } from '../../test/kernel/gateway/rig';
import { LAB_ENV } from '../../test/lab/command';
import { Frr } from '../../test/lab/frr';
import { type HeldGroup, type HeldReport, holdConnections } from '../../test/lab/held-connections';
import type { Host } from '../../test/lab/host';
import { eventually } from '../../test/support/eventually';
import { nowMs } from '../clock';
import { alternating, repeat } from '../repeat';
import type { Experiment, Session } from '../session';

export const PLAINLY_ROUTED = 'plainly routed';

const CONNECTIONS = 1000;
const HOST = { client: 30, plainRouter: 9 };
const BGP = {
  myASN: 64501,
  peers: [{ peerAddress: near(ROUTER, 4), peerASN: 64500 }],
  bfd: { intervalMs: 100, detectMultiplier: 3 },
};
/** A connection that is younger may be lost with its gateway. */
const AGE_MS = 1000;
const FAILURES: readonly ((member: Member) => Promise<void>)[] = [
  (member) => setPort(member, 'nomaster'),
  (member) => member.pod.kill(),
  (member) => member.kill(),
];

interface Stage {
  readonly session: Session;
  readonly balancer: Balancer;
  readonly client: Host;
  readonly router?: Frr;
}

/** Gateways in bare namespaces, between a router and two backends. */
export const gateways: Experiment = async (session, _scale, samples) => {
  for (const { name, mode } of session.proxies.filter(({ side }) => side === 'byway')) {
    for (const announcer of ['vrrp', 'bgp']) {
      const rig = await Rig.start();
      try {
        const stage = await setStage(
          session,
          rig,
          mode === 'nftables' ? nftables : iptables('nft'),
          announcer,
        );
        const { through, routed } = await measureThroughput(stage);
        samples.add(`throughput-${announcer}`, name, through);
        if (mode === 'nftables') samples.add(`throughput-${announcer}`, PLAINLY_ROUTED, routed);

        await addGateway(stage);
        const stopped = await holdThrough(stage, [(member) => member.daemon.stop()]);
        samples.add(`kept-stopped-${announcer}`, name, stopped.map(countLost));
        const pauses = stopped.map((all) => Math.max(...all.map(({ longestPauseMs }) => longestPauseMs)));
        samples.add(`pause-stopped-${announcer}`, name, pauses);
        samples.add(`kept-failed-${announcer}`, name, (await holdThrough(stage, FAILURES)).map(countLost));
        if (stage.router) samples.add('withdrawal', name, await timeWithdrawals(stage, stage.router));
      } finally {
        await rig.site.remove();
      }
    }
  }
};

async function setStage(session: Session, rig: Rig, dataplane: Dataplane, announcer: string): Promise<Stage> {
  const isBgp = announcer === 'bgp';
  const balancer = new Balancer(rig, { dataplane, ...(isBgp && { bgp: BGP, subnet: second }) });
  await balancer.addBackends(2);
  const to = balancer.backends.slice(0, 1);
  balancer.ports = [{ port: TARGET.throughput, target: TARGET.throughput, to }];
  const options = { asn: 64500, gatewayASN: BGP.myASN, listen: [`${near(0, 4)}/24`] };
  const router = isBgp ? await Frr.start(rig.router, options) : undefined;
  const stage = { session, balancer, client: await rig.host('far', HOST.client), router };
  await addGateway(stage);
  return stage;
}

async function addGateway(stage: Stage): Promise<void> {
  await stage.balancer.addGateways(1);
  await untilAllServe(stage);
}

async function untilAllServe({ balancer, router }: Stage): Promise<Member> {
  const { members } = balancer;
  if (router)
    await eventually(async () => (await router.nextHopsTo(balancer.address(4))).length === members.length);
  return untilOneHolds(members);
}

/** The plain path has the same hops: a router without rules stands in for the gateway, in both directions. */
async function measureThroughput({
  session,
  balancer,
  client,
}: Stage): Promise<Record<'through' | 'routed', number[]>> {
  const { rig } = balancer;
  const plain = await rig.host('near', HOST.plainRouter);
  const backend = await rig.backend(20);
  const [address, via] = [near(backend.number, 4), near(HOST.plainRouter, 4)];
  await plain.forward();
  await plain.run(['sh', '-c', 'echo 0 | tee /proc/sys/net/ipv4/conf/*/send_redirects']);
  await plain.ip(`route add default via ${near(ROUTER, 4)}`);
  await rig.router.ip(`route add ${address} via ${via}`);
  await backend.ip(`route add ${far(0, 4)}/24 via ${via}`);

  const rates = { through: [] as number[], routed: [] as number[] };
  const paths = [
    ['through', balancer.address(4)],
    ['routed', address],
  ] as const;
  await repeat('sending', session.repeats({ warmUp: 0, least: 12, most: 12, budgetMs: 0 }), async (run) => {
    const direction = run % 4 < 2 ? 'up' : 'down';
    for (const [path, target] of alternating(run, paths))
      rates[path].push((await rig.netTool.megabits(client, direction, target, TARGET.throughput)) / 1000);
  });
  return rates;
}

/** Each time with new connections, and until the gateway's replacement serves. */
function holdThrough(stage: Stage, events: typeof FAILURES): Promise<HeldReport[][]> {
  const { session, balancer, client } = stage;
  const tcp = balancer.groups(1).filter(({ kind }) => kind !== 'udp');
  const groups = tcp.map((group, at): HeldGroup => ({
    ...group,
    count: Math.ceil((CONNECTIONS - at) / tcp.length),
  }));
  return repeat('holding', session.repeats({ warmUp: 0, least: 6, most: 6, budgetMs: 0 }), async (run) => {
    const held = await holdConnections(client, groups);
    await sleep(AGE_MS);
    await held.check();
    const holder = await untilAllServe(stage);
    await events[run % events.length]?.(holder);
    await sleep(AGE_MS);
    await balancer.remove(holder);
    await addGateway(stage);
    const reports = await held.check();
    await held.stop();
    return reports;
  });
}

function countLost(reports: readonly HeldReport[]): number {
  return reports.flatMap(({ lost }) => lost).length;
}

/** The link keeps its carrier, so only BFD can tell. Starting `ip` counts against Byway. */
function timeWithdrawals(stage: Stage, router: Frr): Promise<number[]> {
  const { session, balancer } = stage;
  return repeat('cutting', session.repeats({ warmUp: 0, least: 10, most: 10, budgetMs: 0 }), async (run) => {
    const holder = await untilAllServe(stage);
    await holder.until(() => holder.state.sessions?.[0]?.bfd);
    const [command = '', ...args] = router.host.enter(['timeout', '10', 'ip', '-4', 'monitor', 'route']);
    const monitor = spawn(command, args, { env: LAB_ENV });
    const port = await portOf(holder);
    // BFD starts at one packet a second. The rest moves each cut to another moment between two.
    await sleep(2 * AGE_MS + run * 10);
    const beganMs = nowMs();
    let ms = Infinity;
    createInterface(monitor.stdout).once('line', () => (ms = nowMs() - beganMs));
    await balancer.rig.site.ip(`link set ${port} nomaster`);
    await eventually(() => ms < Infinity);
    monitor.stdout.destroy();
    await setPort(holder, 'master near');
    return ms;
  });
}
