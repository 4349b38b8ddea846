import { isApiError, NO_SUCH_RESOURCE } from '../../kube/api-error';
import type { KubeClient, ListOptions, WatchEvent } from '../../kube/client';
import { pause } from '../../kube/loops';
import { keyOf, type KubeObject } from '../../kube/objects';
import type { Resource } from '../../kube/resources';
import type { Lister } from '../cluster/gather';

/** A watch that hangs is noticed before the controller's Lease would seem to have run out. */
const WATCH = { timeoutSeconds: 8, idleTimeoutMs: 12_000 };
/** How long a refusal stands, and a list that the user may not watch. */
const REFUSAL_MS = 5000;
const MIN_WATCH_MS = 1000;

interface WatchedList {
  readonly objects: Map<string, KubeObject>;
  version: string;
}

/**
 * Lists each thing once and then watches it, so that asking again costs the API server nothing. Unlike an informer it
 * keeps nothing through a failure: the next call lists anew, and fails as a single `status` would.
 */
export class WatchedLists implements Lister {
  readonly #lists = new Map<string, Promise<WatchedList>>();
  readonly #watches = new Set<Promise<void>>();

  constructor(
    private readonly client: KubeClient,
    private readonly signal: AbortSignal,
  ) {}

  async list<T extends KubeObject>(resource: Resource<T>, options: ListOptions = {}): Promise<T[]> {
    const objects: T[] = [];
    await this.listEach(resource, options, (object) => objects.push(object));
    return objects;
  }

  async listEach<T extends KubeObject>(
    resource: Resource<T>,
    options: ListOptions,
    onObject: (object: T) => void,
  ): Promise<string> {
    const key = JSON.stringify([resource.plural, options]);
    const { objects, version } = await (this.#lists.get(key) ?? this.#start(key, resource, options));
    // In the API server's order.
    for (const name of [...objects.keys()].sort()) onObject(objects.get(name) as T);
    return version;
  }

  serverTimeMs(localMs?: number): number {
    return this.client.serverTimeMs(localMs);
  }

  /** Resolves once the signal has ended every watch. */
  async ended(): Promise<void> {
    await Promise.all(this.#watches);
  }

  #start(key: string, resource: Resource, options: ListOptions): Promise<WatchedList> {
    const objects = new Map<string, KubeObject>();
    const listed = this.client
      .listEach(resource, options, (object) => objects.set(keyOf(object.metadata), object), this.signal)
      .then((version) => ({ objects, version }));
    const watch: Promise<void> = listed
      .then((list) => this.#follow(resource, options, list))
      .catch((error: unknown) =>
        isApiError(error, 403, NO_SUCH_RESOURCE) ? pause(REFUSAL_MS, this.signal) : undefined,
      )
      .finally(() => {
        this.#lists.delete(key);
        this.#watches.delete(watch);
      });
    this.#lists.set(key, listed);
    this.#watches.add(watch);
    return listed;
  }

  async #follow(resource: Resource, options: ListOptions, list: WatchedList): Promise<void> {
    const receive = ({ type, object }: WatchEvent<KubeObject>): void => {
      list.version = object.metadata.resourceVersion;
      if (type === 'DELETED') list.objects.delete(keyOf(object.metadata));
      else if (type !== 'BOOKMARK') list.objects.set(keyOf(object.metadata), object);
    };
    while (!this.signal.aborted) {
      const startedAtMs = performance.now();
      const from = { ...options, ...WATCH, resourceVersion: list.version };
      await this.client.watch(resource, from, receive, this.signal);
      // A server that ends watches at once may be telling us nothing.
      if (performance.now() - startedAtMs < MIN_WATCH_MS) return;
    }
  }
}
