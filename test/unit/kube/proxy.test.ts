/** Proxies that misbehave. test/api/kube has those that work, and test/kernel/cli the choice of one. */
import { once } from 'node:events';
import { createServer } from 'node:net';
import { Connection } from '../../../src/kube/connection';
import { loadKubeconfig } from '../../../src/kube/kubeconfig';
import { describeError } from '../../../src/model/errors';
import { startForwardProxy } from '../../support/forward-proxy';
import { startScriptedServer } from './scripted-server';

let server, proxy;
beforeEach(async () => (server = await startScriptedServer()));
afterEach(() => {
  server.stop();
  proxy?.stop();
});

const startProxy = async (scheme) => (proxy = await startForwardProxy(new URL(server.url).port, scheme));
const withPassword = () => proxy.url.replace('//', '//me:secret@');

async function send(cluster, env, request = {}) {
  const config = await loadKubeconfig({ kubeconfig: server.kubeconfig({}, cluster) }, {});
  const outgoing = { method: 'GET', path: '/version', headers: {}, idleTimeoutMs: 60_000, ...request };
  return new Connection(config, env).send(outgoing);
}
const failureOf = (request?) =>
  send({ server: 'https://api.invalid' }, { HTTPS_PROXY: withPassword() }, request).then(
    () => 'no failure',
    describeError,
  );
const unreachable = (cause) =>
  `the API server at https://api.invalid is out of reach through the proxy ${proxy.url}, from HTTPS_PROXY: ${cause}`;

test.each([
  ['http', 'http://api.invalid:8001/version'],
  ['socks5', 'api.invalid:8001'],
])("plain HTTP goes through HTTP_PROXY's %s proxy", async (scheme, target) => {
  await startProxy(scheme);
  const answer = send({ server: 'http://api.invalid:8001' }, { HTTP_PROXY: withPassword() });
  const request = await server.next();
  request.json({}, 201);
  expect([(await answer).statusCode, request.headers.host]).toEqual([201, 'api.invalid:8001']);
  expect(proxy.asked).toEqual([{ target, credentials: 'me:secret' }]);
});

test.each([
  ['http', 'the proxy answered 407 Proxy Authentication Required'],
  ['socks5', 'Socks5 Authentication failed'],
])('a refusal names the %s proxy and its setting, and not the password', async (scheme, cause) => {
  (await startProxy(scheme)).status = 407;
  expect(await failureOf()).toBe(unreachable(cause));
});

describe.each(['http', 'socks5'])('a %s proxy', (scheme) => {
  beforeEach(() => startProxy(scheme));

  test('that is down is named', async () => {
    proxy.stop();
    expect(await failureOf()).toBe(unreachable(`connect ECONNREFUSED ${proxy.host}`));
  });

  test('that says nothing is given up', async () => {
    proxy.isSilent = true;
    expect(await failureOf({ idleTimeoutMs: 50 })).toBe(unreachable('no answer for 0.05 s'));
  });

  test('that says nothing holds no socket once the request is aborted', async () => {
    proxy.isSilent = true;
    const stop = new AbortController();
    const failure = failureOf({ signal: stop.signal });
    const [socket] = await once(proxy.server, 'connection');
    const closed = once(socket, 'close');
    stop.abort();
    expect(await failure).toMatch(/aborted$/);
    await closed;
  });

  test('to a server that says nothing is given up', async () => {
    const cluster = { server: 'http://api.invalid', 'proxy-url': withPassword() };
    const failure = await send(cluster, {}, { idleTimeoutMs: 200 }).catch(describeError);
    expect(failure).toMatch(/from the kubeconfig's proxy-url: no answer for 0.2 s$/);
  });
});

test('a TLS handshake that stalls behind the proxy is given up', async () => {
  const silent = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  proxy = await startForwardProxy(silent.address().port);
  const failure = await failureOf({ idleTimeoutMs: 200 });
  silent.close();
  expect(failure).toBe(unreachable('no answer for 0.2 s'));
});

test.each([
  ['HTTPS_PROXY', {}, { HTTPS_PROXY: 'ftp://me:secret@127.0.0.1' }],
  ['https_proxy', {}, { https_proxy: 'http://me:secret@127.0.0.1:port' }],
  ["the kubeconfig's proxy-url", { 'proxy-url': '127.0.0.1:3128' }, {}],
  ["the kubeconfig's proxy-url", { 'proxy-url': 3128 }, {}],
])('an unusable %s is refused, and not passed over', async (source, cluster, env) => {
  expect(await send({ server: 'https://api.invalid', ...cluster }, env).catch(describeError)).toBe(
    `${source} is no http, https or socks5 URL, such as http://proxy.example:3128`,
  );
});
