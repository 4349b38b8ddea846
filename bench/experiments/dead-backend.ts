import { setTimeout as sleep } from 'node:timers/promises';
import { DATA_BRIDGE } from '../../test/lab/addresses';
import { Daemon } from '../../test/lab/daemon';
import { loseFrames, stopLosingFrames } from '../../test/lab/frame-loss';
import { Host } from '../../test/lab/host';
import { buildTestImage } from '../../test/lab/image';
import { BACKEND_PORT, SERVICE_PORT } from '../../test/lab/manifests';
import { type Load, startLoad } from '../../test/lab/traffic';
import { eventually } from '../../test/support/eventually';
import { nowMs } from '../clock';
import { BenchCluster } from '../cluster/cluster';
import { BenchNode } from '../cluster/node';
import { BarePod } from '../cluster/pod';
import { BYWAY } from '../cluster/proxies';
import * as work from '../cluster/workload';
import { repeat } from '../repeat';
import type { Experiment } from '../session';

const [SURVIVOR, MORTAL] = ['172.17.0.1', '172.17.0.2'];
const ATTEMPT_MS = 50;
/** With every other connection failing, so long a run of answers is no chance. */
const ANSWERS_IN_A_ROW = 40;

/** One of a Service's two backends stops hearing its link, whose carrier stays up, and later hears it again. */
export const deadBackend: Experiment = (session, scale, samples) =>
  BenchCluster.use(async (cluster) => {
    const { api } = cluster;
    await Promise.all([cluster.fill(scale), buildTestImage(api.directory)]);
    const [, mortal] = await Promise.all([addBackend(cluster, SURVIVOR), addBackend(cluster, MORTAL)]);
    const endpoints = [SURVIVOR, MORTAL].map((address) => ({ addresses: [address] }));
    await api.request('PATCH', `${work.SLICES}/${work.serviceName(0)}`, { endpoints });
    await BenchNode.use(cluster, BYWAY, async (node) => {
      await node.runProxy();
      const pod = await BarePod.client(node);
      const { address } = work.throughService(pod.netns, 0, scale);
      const load = startLoad(pod, { address, port: SERVICE_PORT, timeoutMs: ATTEMPT_MS });
      await repeat(
        'cutting',
        session.repeats({ warmUp: 0, least: 10, most: 10, budgetMs: 0 }),
        async (run) => {
          // Each cut comes at another point of the kernel's timers.
          await sleep(1000 + 170 * run);
          const cutAtMs = nowMs();
          await loseFrames(mortal, 'eth0');
          samples.add('avoided', BYWAY.name, [(await lastFailureAtMs(load)) - cutAtMs]);
          await sleep(90 * run);
          const [mendedAtMs, answers] = [nowMs(), load.answers.length];
          await stopLosingFrames(mortal);
          await eventually(() => load.answers.slice(answers).some((each) => each.address === MORTAL), {
            intervalMs: 5,
          });
          samples.add('used-again', BYWAY.name, [nowMs() - mendedAtMs]);
        },
      );
      await load.stop();
    });
  });

async function addBackend({ api }: BenchCluster, address: string): Promise<Host> {
  const host = new Host(api.site, `backend-${address}`);
  await host.powerOn();
  await host.plugIn(DATA_BRIDGE, 'eth0', [`${address}/${work.Link.prefix}`]);
  await new Daemon(host, 'probe').start([host.probe, 'serve', `${BACKEND_PORT}`]);
  return host;
}

async function lastFailureAtMs({ answers, failures }: Load): Promise<number> {
  let last = { failures: failures.length, answers: Infinity, atMs: NaN };
  await eventually(
    () => {
      if (failures.length > last.failures)
        last = { failures: failures.length, answers: answers.length, atMs: nowMs() };
      return answers.length >= last.answers + ANSWERS_IN_A_ROW;
    },
    { intervalMs: 5, timeoutMs: 90_000 },
  );
  return last.atMs;
}
