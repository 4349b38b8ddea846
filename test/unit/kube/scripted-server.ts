import { EventEmitter, on, once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** An API server whose every answer the test gives, for the faults that a real one can't be made to show. */
export async function startScriptedServer() {
  const arrivals = new EventEmitter();
  const requests = on(arrivals, 'request');
  const server = createServer((request, response) => arrivals.emit('request', exchange(request, response)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const directory = mkdtempSync(join(tmpdir(), 'byway-kube-'));
  const write = (name, content, mode = 0o600) => {
    writeFileSync(join(directory, name), typeof content === 'string' ? content : JSON.stringify(content), {
      mode,
    });
    return join(directory, name);
  };
  return {
    url,
    directory,
    write,
    kubeconfig: (user = {}, cluster = {}) =>
      write('kubeconfig', {
        'current-context': 'test',
        contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
        clusters: [{ name: 'test', cluster: { server: url, ...cluster } }],
        users: [{ name: 'test', user }],
      }),
    next: async () => (await requests.next()).value[0],
    stop() {
      server.close().closeAllConnections();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}

function exchange(request, response) {
  const url = new URL(request.url, 'http://server');
  return {
    atMs: performance.now(),
    path: url.pathname,
    query: Object.fromEntries(url.searchParams),
    headers: request.headers,
    port: request.socket.remotePort,
    response,
    json: (body, code = 200, headers = {}) => response.writeHead(code, headers).end(JSON.stringify(body)),
    event: (type, object) => response.write(`${JSON.stringify({ type, object })}\n`),
    reset: () => request.socket.resetAndDestroy(),
  };
}
