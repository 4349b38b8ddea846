import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { nowMs } from '../clock';
import { Label } from '../../src/model/api/names';
import { pod } from '../../test/lab/manifests';
import { alternating, repeat } from '../repeat';
import type { Experiment } from '../session';
import type { BenchCluster } from '../cluster/cluster';
import * as work from '../cluster/workload';

const NAME = 'selected';
/** Kubernetes' controller backs off for a second if its cache has yet to see its own last write. */
const REST_MS = 30;
const LIMIT_MS = 120_000;

interface SliceEvent {
  readonly object: {
    readonly endpoints?: readonly { readonly conditions: { readonly ready?: boolean } }[] | null;
  };
}

/** One of a Service's pods becomes Ready, and a watcher of its slices sees that. */
export const ready: Experiment = async (session, scale, samples) => {
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, AbortSignal.timeout(LIMIT_MS)]);
  const contenders = await Promise.all(
    (['byway', 'kubernetes'] as const).map(async (side) => {
      const cluster = await session.cluster(side, scale);
      const untilReady = await watchReadyCount(cluster, signal);
      await createPods(cluster, scale);
      await untilReady(scale.endpoints);
      return { cluster, untilReady, name: side === 'byway' ? 'byway' : 'endpointslice-controller' };
    }),
  );
  const plan = session.repeats({ warmUp: 10, least: 20, most: 100, budgetMs: 12_000 });
  await repeat('in turn', plan, async (run) => {
    for (const { cluster, untilReady, name } of alternating(run, contenders)) {
      await Promise.all([untilReady(scale.endpoints - 1), setReady(cluster, 0, false)]);
      await sleep(REST_MS);
      const beganMs = nowMs();
      const [seenMs] = await Promise.all([untilReady(scale.endpoints), setReady(cluster, 0, true)]);
      if (run >= plan.warmUp) samples.add('time', name, [seenMs - beganMs]);
      await sleep(REST_MS);
    }
  });
  done.abort();
  for (const { cluster } of contenders) {
    await cluster.api.request('DELETE', `${work.SERVICES}/${NAME}`);
    await cluster.deletePods(work.NODE_NAME);
  }
};

async function createPods(cluster: BenchCluster, { endpoints }: work.Scale): Promise<void> {
  for (const index of work.range(endpoints)) {
    await cluster.api.request(
      'POST',
      work.PODS,
      pod(`${NAME}-${index}`, { app: NAME, node: work.NODE_NAME }),
    );
    await setReady(cluster, index, true);
  }
  await cluster.api.request(
    'POST',
    work.SERVICES,
    work.serviceObject(cluster.side, NAME, { selector: { app: NAME } }),
  );
}

async function setReady({ api }: BenchCluster, index: number, isReady: boolean): Promise<void> {
  const ip = `10.244.2.${index + 1}`;
  const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False' }];
  await api.request('PATCH', `${work.PODS}/${NAME}-${index}/status`, {
    metadata: { annotations: work.networkStatus(ip, `172.17.0.${index + 1}`) },
    status: { phase: 'Running', podIP: ip, podIPs: [{ ip }], conditions },
  });
}

/** The function that it returns gives the time at which the slice next has that many ready endpoints. */
async function watchReadyCount(
  { api }: BenchCluster,
  signal: AbortSignal,
): Promise<(count: number) => Promise<number>> {
  const { cert, key } = api.pki.files('admin');
  const tls = { ca: readFileSync(api.pki.authority.cert), cert: readFileSync(cert), key: readFileSync(key) };
  const url = `${api.url}${work.SLICES}?watch=true&resourceVersion=0&labelSelector=${Label.ServiceName}%3D${NAME}`;
  const request = get(url, { ...tls, signal });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  // An error shows as the end of the lines.
  request.on('error', () => undefined);
  const reader = createInterface({ input: response, signal }).on('error', () => undefined);
  const lines = reader[Symbol.asyncIterator]();
  return async (count) => {
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      const seenMs = nowMs();
      const { endpoints } = (JSON.parse(line.value) as SliceEvent).object;
      if (endpoints?.filter(({ conditions }) => conditions.ready).length === count) return seenMs;
    }
    throw new Error(`the watch ended before a slice had ${count} ready endpoints`);
  };
}
