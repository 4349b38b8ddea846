import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import net from 'node:net';
import { unescape } from 'node:querystring';
import tls from 'node:tls';
import { SocksClient } from 'socks';
import { hostAndPortOf } from './choose-proxy';

export type Trust = Pick<tls.ConnectionOptions, 'ca' | 'allowPartialTrustChain' | 'rejectUnauthorized'>;

export interface TunnelOptions extends Trust {
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

export function isSocks(proxy: URL): boolean {
  return proxy.protocol.startsWith('socks');
}

/** As with kubectl, an HTTPS proxy's certificate must come from an authority that the cluster's does. */
export function dialProxy(proxy: URL, { ca, allowPartialTrustChain, rejectUnauthorized }: Trust): net.Socket {
  const { host, port } = hostAndPortOf(proxy);
  if (proxy.protocol !== 'https:') return net.connect({ host, port, noDelay: true });
  const trust = { ca, allowPartialTrustChain, rejectUnauthorized };
  return tls.connect({ host, port, servername: net.isIP(host) ? undefined : host, ...trust }).setNoDelay();
}

export function proxyAuthorization({ username, password }: URL): Record<string, string> {
  if (username === '' && password === '') return {};
  const credentials = Buffer.from(`${unescape(username)}:${unescape(password)}`);
  return { 'Proxy-Authorization': `Basic ${credentials.toString('base64')}` };
}

/**
 * A socket that the proxy has joined to the server, whose name the proxy resolves. The agents of hpagent and
 * https-proxy-agent won't do: the first can't name an IPv6 server, and neither lets a signal end the wait.
 */
export async function openTunnel(proxy: URL, server: URL, options: TunnelOptions): Promise<net.Socket> {
  const { timeoutMs, signal } = options;
  signal?.throwIfAborted();
  const socket = dialProxy(proxy, options);
  // Not the socket's own `signal`: the tunnel outlives the request that opens it.
  const abort = (): void => void socket.destroy(new Error('the request was aborted'));
  signal?.addEventListener('abort', abort);
  const timer = setTimeout(() => socket.destroy(new Error(`no answer for ${timeoutMs / 1000} s`)), timeoutMs);
  try {
    await once(socket, proxy.protocol === 'https:' ? 'secureConnect' : 'connect');
    await (isSocks(proxy) ? socksConnect : httpConnect)(socket, proxy, server);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
  }
}

async function httpConnect(socket: net.Socket, proxy: URL, server: URL): Promise<void> {
  const path = `${server.hostname}:${hostAndPortOf(server).port}`;
  const headers = { Host: path, Connection: 'keep-alive', ...proxyAuthorization(proxy) };
  const request = http.request({ method: 'CONNECT', path, headers, createConnection: () => socket });
  const [{ statusCode = 0 }] = (await once(request.end(), 'connect')) as [IncomingMessage];
  if (statusCode !== 200)
    throw new Error(`the proxy answered ${statusCode} ${http.STATUS_CODES[statusCode] ?? ''}`.trim());
}

async function socksConnect(socket: net.Socket, proxy: URL, server: URL): Promise<void> {
  const credentials = { userId: unescape(proxy.username), password: unescape(proxy.password) };
  await SocksClient.createConnection({
    command: 'connect',
    proxy: { type: 5, ...hostAndPortOf(proxy), ...credentials },
    destination: hostAndPortOf(server),
    existing_socket: socket,
  }).catch((error: unknown) => {
    // The library's error holds the password among its options, where a log would find it.
    throw new Error((error as Error).message);
  });
}
