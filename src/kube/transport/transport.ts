import http from 'node:http';
import https from 'node:https';
import type { Duplex } from 'node:stream';
import { dialProxy, isSocks, openTunnel, proxyAuthorization, type Trust } from './tunnel';

const KEEP_ALIVE = { keepAlive: true, keepAliveMsecs: 15_000, maxFreeSockets: 16 };
const TUNNEL_TIMEOUT_MS = 30_000;

export interface TransportOptions extends Omit<https.RequestOptions, 'headers'>, Trust {
  readonly headers: Record<string, string>;
}

/** Node hands a request's options on to `createConnection`, all but its `signal`. */
type SocketOptions = TransportOptions & { readonly tunnelSignal?: AbortSignal };

interface Dialer {
  createConnection(
    options: SocketOptions & { readonly socket?: Duplex },
    done: (error: unknown, socket?: Duplex) => void,
  ): Duplex | undefined;
}

/** Kept-alive sockets to one server, directly or through a proxy. */
export class Transport {
  /** Its sockets end at the server, so they suit any request. */
  readonly agent: http.Agent;
  readonly #protocol: typeof http | typeof https;
  /** An HTTP proxy is sent plain requests whole, since many allow a tunnel to port 443 alone. */
  readonly #forwarding?: { readonly agent: http.Agent; readonly headers: Record<string, string> };

  constructor(server: URL, proxy: URL | undefined) {
    const isPlain = server.protocol === 'http:';
    this.#protocol = isPlain ? http : https;
    this.agent = new this.#protocol.Agent(KEEP_ALIVE);
    if (!proxy) return;

    const dialer = this.agent as unknown as Dialer;
    const secure = dialer.createConnection.bind(dialer);
    dialer.createConnection = (options, done) => {
      const timeoutMs = Math.min(options.timeout ?? Infinity, TUNNEL_TIMEOUT_MS);
      openTunnel(proxy, server, { ...options, timeoutMs, signal: options.tunnelSignal })
        .then((socket) => (isPlain ? socket : secure({ ...options, socket }, () => undefined)))
        .then((socket) => done(null, socket), done);
      return undefined;
    };
    if (isPlain && !isSocks(proxy)) {
      const agent = new http.Agent(KEEP_ALIVE);
      (agent as unknown as Dialer).createConnection = (options) => dialProxy(proxy, options);
      this.#forwarding = { agent, headers: proxyAuthorization(proxy) };
    }
  }

  request(url: string, options: TransportOptions): http.ClientRequest {
    const whole: SocketOptions = { ...options, agent: this.agent, tunnelSignal: options.signal };
    if (!this.#forwarding) return this.#protocol.request(url, whole);
    const { agent, headers } = this.#forwarding;
    return http.request(url, { ...whole, agent, path: url, headers: { ...options.headers, ...headers } });
  }

  closeIdleSockets(): void {
    const { freeSockets } = this.#forwarding?.agent ?? this.agent;
    for (const socket of Object.values(freeSockets).flat()) socket?.destroy();
  }
}
