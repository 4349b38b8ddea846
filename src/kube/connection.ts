import type { KubeConfig } from '@kubernetes/client-node';
import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { hasCode } from '../model/errors';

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
  readonly #config: KubeConfig;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  #credentials?: { readonly options: Promise<RequestOptions>; readonly expiresAtMs: number };

  constructor(config: KubeConfig) {
    this.#config = config;
    this.server = config.getCurrentCluster()?.server ?? '';
    this.#protocol = this.server.startsWith('http:') ? http : https;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, keepAliveMsecs: 15_000, maxFreeSockets: 16 });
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
    const credentials = await this.#currentCredentials();
    const headers = { ...(credentials.headers as http.OutgoingHttpHeaders), ...outgoing.headers };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const options = { ...credentials, method, headers, signal, timeout: idleTimeoutMs };
      const request = this.#protocol.request(this.server + path, options, (answer) =>
        resolve((response = answer)),
      );
      request.on('timeout', () => {
        // Whatever silenced this socket has most likely silenced the idle ones too.
        for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
        (response ?? request).destroy(new Error(`no answer for ${idleTimeoutMs / 1000} s`));
      });
      request.on('error', (error) => {
        if (response) return;
        // The server may close an idle socket just as we write to it. Each retry uses one up.
        if (request.reusedSocket && hasCode(error, 'ECONNRESET', 'EPIPE')) resolve(this.#attempt(outgoing));
        else reject(new Error(`the API server at ${this.server} is out of reach`, { cause: firstOf(error) }));
      });
      request.end(body);
    });
  }

  #currentCredentials(): Promise<RequestOptions> {
    if (!this.#credentials || this.#credentials.expiresAtMs < performance.now()) {
      const expiresAtMs = performance.now() + CREDENTIALS_MAX_AGE_MS;
      this.#credentials = { options: this.#gatherCredentials(), expiresAtMs };
    }
    return this.#credentials.options;
  }

  async #gatherCredentials(): Promise<RequestOptions> {
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    try {
      await this.#config.applyToHTTPSOptions(options);
    } catch (cause) {
      this.#credentials = undefined;
      throw new Error("the kubeconfig's credentials are unavailable", { cause });
    }
    // A token file may end in a line break, which a header can't hold.
    if (options.headers.Authorization) options.headers.Authorization = options.headers.Authorization.trim();
    return this.#config.getCurrentCluster()?.proxyUrl ? options : { ...options, agent: this.#agent };
  }
}

/** A name with several addresses fails with one error for each, and no message of its own. */
function firstOf(error: Error): unknown {
  return (error as Partial<AggregateError>).errors?.[0] ?? error;
}
