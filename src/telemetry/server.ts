import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { collectDefaultMetrics } from 'prom-client';
import { describeError } from '../model/errors';
import type { ListenAddress } from './listen-address';
import type { Logger } from './log';
import type { Metrics } from './metrics';
import type { Readiness } from './readiness';

interface Sources {
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly readiness: Readiness;
}

/** Serves `/metrics`, `/healthz` and `/readyz` until the caller closes the server. */
export async function serveTelemetry(address: ListenAddress, sources: Sources): Promise<Server> {
  const { log, metrics } = sources;
  const server = createServer((request, response) => {
    void answer(request.url?.split('?')[0], sources)
      .catch((error: unknown) => [500, `${describeError(error)}\n`] as const)
      .then(([code, body]) =>
        response.writeHead(code, { 'Content-Type': metrics.registry.contentType }).end(body),
      );
  });
  try {
    await once(server.listen(address), 'listening');
  } catch (cause) {
    throw new Error('cannot listen on --metrics-address', { cause });
  }
  // The default of 10 ms would wake an idle daemon a hundred times a second.
  collectDefaultMetrics({ register: metrics.registry, eventLoopMonitoringPrecision: 250 });
  log.info({ port: (server.address() as AddressInfo).port }, 'serving metrics and health');
  return server;
}

async function answer(path: string | undefined, { metrics, readiness }: Sources): Promise<[number, string]> {
  if (path === '/metrics') return [200, await metrics.render()];
  if (path === '/healthz') return [200, 'ok\n'];
  if (path !== '/readyz') return [404, 'try /metrics, /healthz or /readyz\n'];
  const unmet = readiness.unmet();
  return unmet.length === 0 ? [200, 'ok\n'] : [503, `waiting for: ${unmet.join(', ')}\n`];
}
