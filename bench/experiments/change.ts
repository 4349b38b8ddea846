import { progress } from '../progress';
import { inParallel, alternating, repeat } from '../repeat';
import type { Experiment, Samples, Session } from '../session';
import { residentMib } from '../cluster/accounting';
import type { Destination } from '../cluster/meter';
import { BenchNode } from '../cluster/node';
import { BarePod } from '../cluster/pod';
import { directly, endpointsOf, range, type Scale, throughService } from '../cluster/workload';

const RETRY = { attemptMs: 50, pauseUs: 500, limitMs: 60_000 };

/** One Service moves to new endpoints and back, again and again. Then the proxy's memory is read. */
export const change: Experiment = async (session, scale, samples) => {
  await session.fill(scale);
  // A node of many pods takes too long to make twice.
  for (const round of range(session.quick || scale.pods > 1 ? 1 : 2)) {
    for (const proxy of alternating(round, session.proxies)) {
      const cluster = await session.cluster(proxy.side, scale);
      await BenchNode.use(cluster, proxy, (node) => takeTurn(session, node, scale, samples));
    }
  }
};

async function takeTurn(session: Session, node: BenchNode, scale: Scale, samples: Samples): Promise<void> {
  const { proxy, meter, cluster, accounting } = node;
  const service = scale.services >> 1;
  await node.runProxy();
  const pods = await addPods(node, scale);
  const destinations = (moved: boolean): Destination[] =>
    pods.map(({ netns }) => throughService(netns, service, scale, moved));
  await meter.confirm(destinations(false));
  // ARP is no part of either proxy's work.
  const backends = [false, true].flatMap((moved) => endpointsOf(service, scale, moved));
  await meter.confirm(pods.flatMap(({ netns }) => backends.map((address) => directly(netns, address))));

  const many = scale.pods > 1;
  const plan = session.repeats({ warmUp: many ? 2 : 5, least: 5, most: 50, budgetMs: many ? 6000 : 2500 });
  const times = await repeat(proxy.name, plan, async (run) => {
    const moved = run % 2 === 0;
    await accounting.untilIdle();
    // kube-proxy changes all pods at once, so it isn't charged with the time that asking the others takes.
    const timed = proxy.side === 'byway' ? destinations(moved) : destinations(moved).slice(0, 1);
    const ms = await meter.timeUntil(timed, RETRY, () => cluster.writeSlice(service, scale, moved));
    if (ms === Infinity) throw new Error(`a change did not arrive within ${RETRY.limitMs} ms`);
    return ms;
  });
  await accounting.untilIdle();
  samples.add('time', proxy.name, times);
  samples.add('resident', proxy.name, [residentMib(node.daemon.procPath)]);
  samples.add('cgroup', proxy.name, [accounting.workingSetMib()]);
  await cluster.writeSlice(service, scale);
}

function addPods(node: BenchNode, { pods }: Scale): Promise<BarePod[]> {
  return inParallel(range(pods), 3, (index) => {
    progress(`${node.proxy.name}: adding pod ${index + 1} of ${pods}`);
    return BarePod.client(node);
  });
}
