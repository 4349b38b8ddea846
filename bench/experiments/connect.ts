import { progress } from '../progress';
import type { Experiment } from '../session';
import { BenchNode } from '../cluster/node';
import { BarePod } from '../cluster/pod';
import { BYWAY } from '../cluster/proxies';
import { directly, endpointsOf, throughService } from '../cluster/workload';

const WARM_UP_ROUNDS = 50;

/** TCP handshakes with one Service's endpoints: through its ClusterIP, directly, and from a pod without rules. */
export const connect: Experiment = async (session, scale, samples) => {
  const cluster = await session.cluster('byway', scale);
  const service = scale.services - 1;
  for (const proxy of session.proxies.filter(({ side }) => side === 'byway')) {
    progress(`${proxy.name}: connecting`);
    await BenchNode.use(cluster, proxy, async (node) => {
      await node.runProxy();
      const pod = await BarePod.client(node);
      const bare = await BarePod.create(node);
      await bare.attachWithoutByway();
      await node.accounting.untilIdle();

      const destinations = endpointsOf(service, scale).flatMap((address) => [
        throughService(pod.netns, service, scale),
        directly(pod.netns, address),
        directly(bare.netns, address),
      ]);
      const rounds = await node.meter.connect(destinations, WARM_UP_ROUNDS + (session.quick ? 100 : 500));
      const way = (offset: number): number[] =>
        rounds.slice(WARM_UP_ROUNDS).flatMap((round) => round.filter((_, index) => index % 3 === offset));
      for (const quantity of ['time', 'bare-time']) samples.add(quantity, proxy.name, way(0));
      if (proxy !== BYWAY) return;
      samples.add('time', 'direct', way(1));
      samples.add('bare-time', 'direct', way(2));
    });
  }
};
