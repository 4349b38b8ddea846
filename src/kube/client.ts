import type { KubeConfig } from '@kubernetes/client-node';
import type { Host } from '../model/host';
import { MANAGER } from '../model/api/names';
import { objectInJson } from '../model/typed-json';
import { ApiError, isApiError, type ApiStatus } from './api-error';
import { RestClient, type ApiRequest } from './rest-client';
import { Connection } from './connection';
import { isInCluster, loadKubeconfig, type KubeconfigFlags } from './kubeconfig';
import type { Draft, KubeObject, ObjectName } from './objects';
import type { Resource, ResourcePath } from './resources';
import { readLines } from './response';

const PAGE_SIZE = 250;
const EVENT_TYPES = ['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK'];

export interface ListOptions {
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** The server sends each object's `metadata` and nothing else. */
  readonly metadataOnly?: boolean;
}

export interface WatchEvent<T> {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: T;
}

export interface WatchOptions extends ListOptions {
  readonly resourceVersion: string;
  /** When the server is to end the watch. */
  readonly timeoutSeconds: number;
  /** The watch fails when the server has said nothing for this long. */
  readonly idleTimeoutMs: number;
}

type Signal = AbortSignal | undefined;
type NamedPath = ObjectName & ResourcePath;

/** For commands, which take a proxy from the environment as kubectl does, but like the daemons not inside a pod. */
export async function connect(choice: KubeconfigFlags, env: Host['env']): Promise<KubeClient> {
  return new KubeClient(await loadKubeconfig(choice, env), isInCluster(choice, env) ? {} : env);
}

/** The API server's verbs on plain JSON. A refusal is an `ApiError`. Nothing here retries one. */
export class KubeClient {
  /** The context's namespace, where a command looks unless told otherwise. */
  readonly defaultNamespace: string;
  readonly connection: Connection;
  readonly #rest: RestClient;

  constructor(config: KubeConfig, proxyEnv: Host['env']) {
    this.defaultNamespace = config.getContextObject(config.currentContext)?.namespace ?? 'default';
    this.connection = new Connection(config, proxyEnv);
    this.#rest = new RestClient(this.connection);
  }

  /** What the API server's clock shows at this machine's time `localMs`. It is known once the server has answered. */
  serverTimeMs(localMs = Date.now()): number {
    return localMs + this.connection.clockOffsetMs;
  }

  /** Resolves to `undefined` if the API server says that there is no such object. */
  get<T extends KubeObject>(
    resource: Resource<T>,
    name: ObjectName,
    signal?: Signal,
  ): Promise<T | undefined> {
    return unlessNotFound(this.#rest.json<T>(resource, name, { verb: 'get', method: 'GET', signal }));
  }

  async list<T extends KubeObject>(
    resource: Resource<T>,
    options: ListOptions = {},
    signal?: Signal,
  ): Promise<T[]> {
    const objects: T[] = [];
    await this.listEach(resource, options, (object) => objects.push(object), signal);
    return objects;
  }

  /** Holds one page at a time, and resolves to the resource version to watch from. */
  async listEach<T extends KubeObject>(
    resource: Resource<T>,
    options: ListOptions,
    onObject: (object: T) => void,
    signal?: Signal,
  ): Promise<string> {
    const { namespace, labelSelector, fieldSelector } = options;
    const as = options.metadataOnly ? 'PartialObjectMetadataList' : undefined;
    let page: { metadata: { resourceVersion: string; continue?: string }; items: T[] | null } | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: page?.metadata.continue };
      page = await this.#rest.json<NonNullable<typeof page>>(
        resource,
        { namespace },
        { verb: 'list', method: 'GET', query, as, signal },
      );
      for (const object of page.items ?? []) onObject(object);
    } while (page.metadata.continue);
    return page.metadata.resourceVersion;
  }

  /** Resolves when the server ends the watch. */
  async watch<T extends KubeObject>(
    resource: Resource<T>,
    options: WatchOptions,
    onEvent: (event: WatchEvent<T>) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const { namespace, labelSelector, fieldSelector, resourceVersion, timeoutSeconds, idleTimeoutMs } =
      options;
    const query = {
      watch: true,
      allowWatchBookmarks: true,
      labelSelector,
      fieldSelector,
      resourceVersion,
      timeoutSeconds,
    };
    const as = options.metadataOnly ? 'PartialObjectMetadata' : undefined;
    const response = await this.#rest.send(
      resource,
      { namespace },
      { verb: 'watch', method: 'GET', query, as, idleTimeoutMs, signal },
    );
    await readLines(response, (line) => {
      const event = objectInJson(line) as
        WatchEvent<Partial<T>> | { type: 'ERROR'; object: ApiStatus } | undefined;
      if (event?.type === 'ERROR') throw new ApiError(`watch ${resource.plural}`, event.object);
      if (!EVENT_TYPES.includes(event?.type ?? '') || !event?.object.metadata?.resourceVersion)
        throw new Error('the answer is not a stream of events');
      onEvent(event as WatchEvent<T>);
    }).catch((cause: unknown) => {
      throw cause instanceof ApiError ? cause : new Error(`cannot watch ${resource.plural}`, { cause });
    });
  }

  create<T extends KubeObject>(resource: Resource<T>, object: Draft<T>, signal?: Signal): Promise<T> {
    const { namespace } = object.metadata;
    return this.#rest.json(
      resource,
      { namespace },
      { verb: 'create', method: 'POST', ...written(resource, object), signal },
    );
  }

  /** Fails as `create` would, and stores nothing. */
  async createDryRun<T extends KubeObject>(
    resource: Resource<T>,
    object: Draft<T>,
    signal?: Signal,
  ): Promise<void> {
    const { body, query } = written(resource, object);
    const response = await this.#rest.send(
      resource,
      { namespace: object.metadata.namespace },
      { verb: 'create', method: 'POST', body, query: { ...query, dryRun: 'All' }, signal },
    );
    response.resume();
  }

  /** Fails with `Conflict` unless the object's `resourceVersion` is still the current one. */
  replace<T extends KubeObject>(resource: Resource<T>, object: Draft<T>, signal?: Signal): Promise<T> {
    return this.#rest.json(resource, object.metadata, {
      verb: 'update',
      method: 'PUT',
      ...written(resource, object),
      signal,
    });
  }

  /**
   * A JSON merge patch, or for a built-in resource a strategic one, which merges a list of conditions by their types.
   * A `metadata.uid` or `metadata.resourceVersion` in it is a precondition.
   */
  patch<T extends KubeObject>(
    resource: Resource<T>,
    target: NamedPath,
    patch: object,
    signal?: Signal,
    type: 'merge' | 'strategic-merge' = 'merge',
  ): Promise<T> {
    const contentType = `application/${type}-patch+json`;
    const query = { fieldManager: MANAGER };
    return this.#rest.json(resource, target, {
      verb: 'patch',
      method: 'PATCH',
      body: patch,
      contentType,
      query,
      signal,
    });
  }

  /** Server-side apply, which takes over the fields that it names. */
  apply<T extends KubeObject>(resource: Resource<T>, object: Draft<T>, signal?: Signal): Promise<T> {
    const { body, query } = written(resource, object);
    const contentType = 'application/apply-patch+yaml';
    return this.#rest.json(resource, object.metadata, {
      verb: 'apply',
      method: 'PATCH',
      body,
      contentType,
      query: { ...query, force: true },
      signal,
    });
  }

  /** Succeeds if the object is already gone. A `uid` or `resourceVersion` is a precondition. */
  async delete(
    resource: Resource,
    target: ObjectName & { readonly uid?: string; readonly resourceVersion?: string },
    signal?: Signal,
  ): Promise<void> {
    const body = { preconditions: { uid: target.uid, resourceVersion: target.resourceVersion } };
    await unlessNotFound(
      this.#rest.json(resource, target, { verb: 'delete', method: 'DELETE', body, signal }),
    );
  }
}

function written({ apiVersion, kind }: Resource, object: object): Pick<ApiRequest, 'body' | 'query'> {
  return { body: { apiVersion, kind, ...object }, query: { fieldManager: MANAGER } };
}

async function unlessNotFound<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (isApiError(error, 'NotFound')) return undefined;
    throw error;
  }
}
