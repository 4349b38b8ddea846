import { alternating, repeat } from '../repeat';
import { summarise } from '../report/result';
import type { Experiment } from '../session';
import { MACVLAN } from '../cluster/cni';
import { BenchNode } from '../cluster/node';
import { BarePod, BYWAY_ATTACHING } from '../cluster/pod';
import { BYWAY } from '../cluster/proxies';
import { range, throughService } from '../cluster/workload';

export const WITHOUT_AFFINITY = 'byway-without-affinity';

/** Byway's own share of ADD with affinity on every Service, against the same without. */
export const addAffinity: Experiment = async (session, scale, samples) => {
  const cluster = await session.cluster('byway', scale);
  const plan = session.repeats({ warmUp: 1, least: 5, most: 20, budgetMs: 5000 });
  await BenchNode.use(cluster, BYWAY, async (node) => {
    await node.runProxy();
    const timed = async (call: (pod: BarePod) => Promise<number>): Promise<number> => {
      const pod = await BarePod.create(node);
      await node.accounting.untilIdle();
      return call(pod).finally(() => pod.remove());
    };
    const attach = async (pod: BarePod): Promise<number> => {
      const { ms } = await pod.call(BYWAY_ATTACHING);
      await node.meter.confirm([throughService(pod.netns, scale.services - 1, scale)], { limitMs: 0 });
      await pod.call(BYWAY_ATTACHING, { verb: 'DEL' });
      return ms;
    };
    const macvlan = async (pod: BarePod): Promise<number> => (await pod.call(MACVLAN, { ifname: 'net1' })).ms;

    for (const hasAffinity of range(2).flatMap((round) => alternating(round, [false, true]))) {
      await cluster.setAffinity(hasAffinity);
      const name = hasAffinity ? BYWAY.name : WITHOUT_AFFINITY;
      const pairs = await repeat(
        name,
        plan,
        async () => [await timed(attach), await timed(macvlan)] as const,
      );
      const lessMs = summarise(pairs.map(([, ms]) => ms)).median ?? NaN;
      samples.add(
        'time',
        name,
        pairs.map(([ms]) => ms - lessMs),
      );
    }
  });
};
