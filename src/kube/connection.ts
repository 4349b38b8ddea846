import type { KubeConfig } from '@kubernetes/client-node';
import type { IncomingMessage } from 'node:http';
import { hasCode } from '../model/errors';
import type { Host } from '../model/host';
import { chooseProxy } from './transport/choose-proxy';
import { Transport, type TransportOptions } from './transport/transport';

/** Gathering credentials may read files or run a program, which is too slow for every request. */
const CREDENTIALS_MAX_AGE_MS = 10_000;

export interface HttpRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
  /** The request fails when the server has said nothing for this long. */
  readonly idleTimeoutMs: number;
  readonly signal?: AbortSignal;
}

/** HTTP to one API server, over kept-alive sockets and with current credentials. */
export class Connection {
  readonly server: string;
  /** Added to this machine's time, it gives the server's, to within about a second. */
  clockOffsetMs = 0;
  readonly #config: KubeConfig;
  readonly #transport: Transport;
  readonly #unreachable: string;
  #credentials?: { readonly options: Promise<TransportOptions>; readonly expiresAtMs: number };

  /** `proxyEnv` is where to look for `HTTPS_PROXY` and its like. */
  constructor(config: KubeConfig, proxyEnv: Host['env']) {
    this.#config = config;
    const cluster = config.getCurrentCluster();
    this.server = cluster?.server ?? '';
    const url = new URL(this.server);
    const proxy = chooseProxy(url, cluster?.proxyUrl, proxyEnv);
    this.#transport = new Transport(url, proxy?.url);
    const through = proxy ? ` through the proxy ${proxy.description}` : '';
    this.#unreachable = `the API server at ${this.server} is out of reach${through}`;
  }

  /** Resolves once the answer's headers have come. */
  async send(outgoing: HttpRequest): Promise<IncomingMessage> {
    const response = await this.#attempt(outgoing);
    if (response.statusCode !== 401) return response;
    response.resume();
    this.#credentials = undefined;
    return this.#attempt(outgoing);
  }

  async #attempt(outgoing: HttpRequest): Promise<IncomingMessage> {
    const { method, path, body, idleTimeoutMs, signal } = outgoing;
    const credentials = await this.requestOptions();
    const headers = { ...credentials.headers, ...outgoing.headers };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const options = { ...credentials, method, headers, signal, timeout: idleTimeoutMs };
      const request = this.#transport.request(this.server + path, options);
      const sentAtMs = Date.now();
      request.on('response', (answer) => {
        this.#readClock(answer, sentAtMs);
        resolve((response = answer));
      });
      request.on('timeout', () => {
        // Whatever silenced this socket has most likely silenced the idle ones too.
        this.#transport.closeIdleSockets();
        (response ?? request).destroy(new Error(`no answer for ${idleTimeoutMs / 1000} s`));
      });
      request.on('error', (error) => {
        if (response) return;
        // The server may close an idle socket just as we write to it. Each retry uses one up.
        if (request.reusedSocket && hasCode(error, 'ECONNRESET', 'EPIPE')) resolve(this.#attempt(outgoing));
        else reject(new Error(this.#unreachable, { cause: firstOf(error) }));
      });
      request.end(body);
    });
  }

  /** `Date` has whole seconds, and was stamped some time during the request. The offset moves no further than it must. */
  #readClock({ statusCode, headers }: IncomingMessage, sentAtMs: number): void {
    const dateMs = Date.parse(headers.date ?? '');
    // A failure may be a proxy's own answer.
    if (statusCode !== 200 || Number.isNaN(dateMs)) return;
    const [leastMs, mostMs] = [dateMs - Date.now(), dateMs + 1000 - sentAtMs];
    this.clockOffsetMs = Math.min(Math.max(this.clockOffsetMs, leastMs), mostMs);
  }

  /** The current credentials, and the way to the server. */
  requestOptions(): Promise<TransportOptions> {
    if (!this.#credentials || this.#credentials.expiresAtMs < performance.now()) {
      const expiresAtMs = performance.now() + CREDENTIALS_MAX_AGE_MS;
      this.#credentials = { options: this.#gatherCredentials(), expiresAtMs };
    }
    return this.#credentials.options;
  }

  async #gatherCredentials(): Promise<TransportOptions> {
    const options: TransportOptions = { headers: {} };
    try {
      await this.#config.applyToHTTPSOptions(options);
    } catch (cause) {
      this.#credentials = undefined;
      throw new Error("the kubeconfig's credentials are unavailable", { cause });
    }
    // A token file may end in a line break, which a header can't hold.
    if (options.headers.Authorization) options.headers.Authorization = options.headers.Authorization.trim();
    // Kubernetes trusts every certificate in ca.crt. Node would otherwise want a chain that ends in a root.
    return { ...options, agent: this.#transport.agent, allowPartialTrustChain: options.ca !== undefined };
  }
}

/** A name with several addresses fails with one error for each, and no message of its own. */
function firstOf(error: Error): unknown {
  return (error as Partial<AggregateError>).errors?.[0] ?? error;
}
