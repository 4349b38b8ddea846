import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { nowMs } from '../../src/linux/clock';
import { Label } from '../../src/model/api/names';
import { pod } from '../../test/lab/manifests';
import { inTurn, repeat } from '../repeat';
import type { Experiment } from '../session';
import type { Stage } from '../stage/stage';
import * as work from '../stage/workload';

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
      const stage = await session.stage(side, scale);
      const untilReady = await watchReadyCount(stage, signal);
      await createPods(stage, scale);
      await untilReady(scale.endpoints);
      return { stage, untilReady, name: side === 'byway' ? 'byway' : 'endpointslice-controller' };
    }),
  );
  const plan = session.repeats({ warmUp: 10, least: 20, most: 100, budgetMs: 12_000 });
  await repeat('in turn', plan, async (run) => {
    for (const { stage, untilReady, name } of inTurn(run, contenders)) {
      await Promise.all([untilReady(scale.endpoints - 1), setReady(stage, 0, false)]);
      await sleep(REST_MS);
      const beganMs = nowMs();
      const [seenMs] = await Promise.all([untilReady(scale.endpoints), setReady(stage, 0, true)]);
      if (run >= plan.warmUp) samples.add('time', name, [seenMs - beganMs]);
      await sleep(REST_MS);
    }
  });
  done.abort();
  for (const { stage } of contenders) {
    await stage.api.request('DELETE', `${work.SERVICES}/${NAME}`);
    await stage.deletePods();
  }
};

async function createPods(stage: Stage, { endpoints }: work.Scale): Promise<void> {
  for (const index of work.range(endpoints)) {
    await stage.api.request('POST', work.PODS, pod(`${NAME}-${index}`, { app: NAME, node: work.NODE_NAME }));
    await setReady(stage, index, true);
  }
  await stage.api.request(
    'POST',
    work.SERVICES,
    work.serviceObject(stage.side, NAME, { selector: { app: NAME } }),
  );
}

async function setReady({ api }: Stage, index: number, isReady: boolean): Promise<void> {
  const ip = `10.244.2.${index + 1}`;
  const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False' }];
  await api.request('PATCH', `${work.PODS}/${NAME}-${index}/status`, {
    metadata: { annotations: work.networkStatus(ip, `172.17.0.${index + 1}`) },
    status: { phase: 'Running', podIP: ip, podIPs: [{ ip }], conditions },
  });
}

/** The function that it returns gives the time at which the slice next has that many ready endpoints. */
async function watchReadyCount(
  { api }: Stage,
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
