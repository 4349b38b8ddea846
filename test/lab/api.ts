import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { API_URL } from './addresses';
import { run, type RunOptions } from './command';
import { Pki } from './pki';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- tests read the API's JSON freely
export type Json = any;

/** A field selector. On a busy machine the API server's repair loop takes a new Service for a fault, and says so. */
export const WARNINGS = 'type=Warning,reason!=ClusterIPNotAllocated';

export interface AccountOptions {
  /** Binds the token to this Node, which must exist, as the token of a pod on it is. */
  node?: string;
  /** For a process inside the lab, rather than beside the test. */
  inside?: boolean;
}

/** An administrator's access to a lab's API server, from the test process. */
export class Api {
  readonly pki: Pki;
  readonly kubeconfig: string;
  #agent: Agent | undefined;

  constructor(readonly directory: string) {
    this.pki = new Pki(directory);
    this.kubeconfig = this.pki.kubeconfig('admin');
  }

  /** The server's URL on the test process's loopback. */
  get url(): string {
    return JSON.parse(readFileSync(this.kubeconfig, 'utf8')).clusters[0].cluster.server;
  }

  kubectl(args: readonly string[], options?: RunOptions): Promise<string> {
    const cache = join(this.directory, 'kubectl-cache');
    return run(['kubectl', '--kubeconfig', this.kubeconfig, '--cache-dir', cache, ...args], options);
  }

  /** Applies objects in order, with one `kubectl apply`. */
  async apply(objects: readonly object[], namespace?: string): Promise<void> {
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
    await this.kubectl(['apply', ...(namespace ? ['-n', namespace] : []), '-f', '-'], { input });
  }

  /** One request, far quicker than kubectl. PATCH is a merge patch. A refusal throws, with its `status`. */
  request(method: string, path: string, body?: unknown, contentType?: string): Promise<Json> {
    const type = contentType ?? (method === 'PATCH' ? 'application/merge-patch+json' : 'application/json');
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = { 'content-type': type, 'content-length': Buffer.byteLength(payload) };
    return new Promise((resolve, reject) => {
      request(this.url + path, { method, headers, agent: this.#connections() }, (response) => {
        text(response).then((answer) => {
          const status = response.statusCode!;
          if (status >= 300) reject(Object.assign(new Error(`${method} ${path}: ${answer}`), { status }));
          else resolve(response.headers['content-type'] === 'application/json' ? JSON.parse(answer) : answer);
        }, reject);
      })
        .on('error', reject)
        .end(payload);
    });
  }

  get(path: string): Promise<Json> {
    return this.request('GET', path);
  }

  /** Writes a kubeconfig for an existing service account, and returns its path. */
  async kubeconfigFor(namespace: string, account: string, options: AccountOptions = {}): Promise<string> {
    const boundObjectRef = options.node && { apiVersion: 'v1', kind: 'Node', name: options.node };
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
    const spec = { boundObjectRef, expirationSeconds: 30 * 86_400 };
    const { token } = (await this.request('POST', path, { spec })).status;
    return this.pki.writeKubeconfig(`${account}-${randomUUID()}`, options.inside ? API_URL : this.url, {
      token,
    });
  }

  #connections(): Agent {
    const { cert, key } = this.pki.files('admin');
    return (this.#agent ??= new Agent({
      keepAlive: true,
      ca: readFileSync(this.pki.authority.cert),
      cert: readFileSync(cert),
      key: readFileSync(key),
    }));
  }
}
