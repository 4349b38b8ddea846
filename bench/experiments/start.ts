import { progress } from '../progress';
import { alternating } from '../repeat';
import { LIMIT_MS } from '../report/result';
import type { Experiment } from '../session';
import { BenchNode } from '../cluster/node';
import { BarePod } from '../cluster/pod';
import { range, type Scale, throughService } from '../cluster/workload';

/** A proxy whose starts have taken this long together gets no more turns. */
const BUDGET_MS = 6000;

/** A proxy starts on a node that has one running pod, and neither rules nor state. */
export const start: Experiment = async (session, scale, samples) => {
  await session.fill(scale);
  for (const round of range(session.quick ? 1 : scale.services < 1000 ? 3 : 5)) {
    for (const proxy of alternating(round, session.proxies)) {
      const spentMs = (samples.of('time').get(proxy.name) ?? []).reduce((sum, ms) => sum + ms, 0);
      if (spentMs > BUDGET_MS) continue;
      progress(`${proxy.name}: start ${round + 1}, for at most ${LIMIT_MS / 1000} s`);
      const cluster = await session.cluster(proxy.side, scale);
      samples.add('time', proxy.name, [
        await BenchNode.use(cluster, proxy, (node) => timeStart(node, scale)),
      ]);
    }
  }
};

async function timeStart(node: BenchNode, scale: Scale): Promise<number> {
  const pod = await BarePod.create(node);
  await pod.reportRunning(node.proxy.side === 'byway' ? await pod.attachWithoutByway() : {});
  await node.warmProxy();
  const destinations = range(scale.services).map((index) => throughService(pod.netns, index, scale));
  const ms = await node.meter.timeUntil(
    destinations,
    { attemptMs: 50, pauseUs: 5000, limitMs: LIMIT_MS },
    () => node.startProxy(),
  );
  if (!node.daemon.isRunning) throw new Error('it exited');
  return ms;
}
