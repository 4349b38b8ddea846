import { progress } from '../progress';
import { inTurn } from '../repeat';
import { LIMIT_MS } from '../report/result';
import type { Experiment } from '../session';
import { BenchNode } from '../stage/node';
import { BarePod } from '../stage/pod';
import { range, type Scale, throughService } from '../stage/workload';

/** A proxy whose starts have taken this long together gets no more turns. */
const BUDGET_MS = 6000;

/** A proxy starts on a node that has one running pod, and neither rules nor state. */
export const start: Experiment = async (session, scale, samples) => {
  await session.fill(scale);
  for (const round of range(session.quick ? 1 : scale.services < 1000 ? 3 : 5)) {
    for (const proxy of inTurn(round, session.proxies)) {
      const spentMs = (samples.of('time').get(proxy.name) ?? []).reduce((sum, ms) => sum + ms, 0);
      if (spentMs > BUDGET_MS) continue;
      progress(`${proxy.name}: start ${round + 1}, for at most ${LIMIT_MS / 1000} s`);
      const stage = await session.stage(proxy.side, scale);
      samples.add('time', proxy.name, [await BenchNode.use(stage, proxy, (node) => timeStart(node, scale))]);
    }
  }
};

async function timeStart(node: BenchNode, scale: Scale): Promise<number> {
  const pod = await BarePod.create(node);
  await pod.reportRunning(node.proxy.side === 'byway' ? await pod.attachWithoutByway() : {});
  await node.warmProxy();
  const targets = range(scale.services).map((index) => throughService(pod.netns, index, scale));
  const ms = await node.meter.timeUntil(targets, { attemptMs: 50, pauseUs: 5000, limitMs: LIMIT_MS }, () =>
    node.startProxy(),
  );
  if (!node.daemon.isRunning) throw new Error('it exited');
  return ms;
}
