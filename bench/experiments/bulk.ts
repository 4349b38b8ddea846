import { BACKEND_PORT, SERVICE_PORT } from '../../test/lab/manifests';
import { NetTool } from '../../test/lab/net-tool';
import { BenchNode } from '../cluster/node';
import { BarePod } from '../cluster/pod';
import { BYWAY } from '../cluster/proxies';
import * as work from '../cluster/workload';
import { alternating, repeat } from '../repeat';
import type { Experiment } from '../session';

export const WITHOUT_RULES = 'pod-without-rules';
const PORT = BACKEND_PORT + 100;
const MEASURE_MS = 700;

/** One TCP connection through a ClusterIP takes turns with one to the same backend, from a pod without rules. */
export const bulk: Experiment = async (session, scale, samples) => {
  const cluster = await session.cluster('byway', scale);
  const tool = await NetTool.build(cluster.api.directory);
  await cluster.runOnBackend('throughput', [tool.path, 'throughput-serve', `${PORT}`]);
  const service = scale.services - 1;
  await cluster.api.request('PATCH', `${work.SLICES}/${work.serviceName(service)}`, {
    ports: [{ name: 'tcp', port: PORT }],
  });
  for (const proxy of session.proxies.filter(({ side }) => side === 'byway')) {
    await BenchNode.use(cluster, proxy, async (node) => {
      await node.runProxy();
      const [pod, bare] = [await BarePod.client(node), await BarePod.create(node)];
      await bare.attachWithoutByway();
      await node.accounting.untilIdle();
      const { address, backends } = work.throughService(pod.netns, service, scale);
      const ways = [
        [proxy.name, pod, address, SERVICE_PORT],
        ...(proxy === BYWAY ? [[WITHOUT_RULES, bare, backends[0] ?? '', PORT] as const] : []),
      ] as const;
      await repeat(
        proxy.name,
        session.repeats({ warmUp: 0, least: 48, most: 48, budgetMs: 0 }),
        async (run) => {
          const direction = run % 4 < 2 ? 'up' : 'down';
          for (const [name, client, target, port] of alternating(run, ways))
            samples.add('rate', name, [
              (await tool.megabits(client, direction, target, port, MEASURE_MS)) / 1000,
            ]);
        },
      );
    });
  }
  await cluster.writeSlice(service, scale);
};
