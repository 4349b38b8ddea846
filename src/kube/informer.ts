import { describeError } from '../model/errors';
import type { Logger } from '../telemetry/log';
import { isApiError, NO_SUCH_RESOURCE } from './api-error';
import type { KubeClient, ListOptions, WatchEvent } from './client';
import { WatchHealth } from './watch-health';
import { backoffMs, pause } from './loops';
import { keyOf, type KubeObject, type ObjectName } from './objects';
import { definitionNameOf, type Resource, Resources } from './resources';
import { Store } from './store';

const BACKOFF = { firstMs: 100, maxMs: 5_000 };
/**
 * A quiet watch and a dead one look alike until the server ends it, and bookmarks come only once a minute. So
 * watches are short, and after a failure shorter still, to learn soon that it is over.
 */
const WATCH_SECONDS = { least: 20, spread: 5, afterFailure: 2 };
/** How late the end of a watch may be. */
const WATCH_SLACK_MS = 5_000;
/** A watch that ends sooner than this counts as a failure, so that a broken server isn't asked in a tight loop. */
const HEALTHY_WATCH_MS = 1_000;

export interface InformerOptions<Raw extends KubeObject, T> extends ListOptions {
  readonly resource: Resource<Raw>;
  /** What to keep of an object. `undefined` keeps nothing, as if it didn't exist. */
  readonly trim: (object: Raw) => T | undefined;
  /** While the resource's CRD is absent, count as synced and empty. */
  readonly optional?: boolean;
  readonly idleTimeoutMs?: number;
}

/** A cache that lists and watches a resource, retries after any error, and meanwhile keeps what it last knew. */
export class Informer<T extends object, Raw extends KubeObject = KubeObject> extends Store<T> {
  /** Resolves once the first list is in. */
  readonly synced: Promise<void>;
  readonly health = new WatchHealth();
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #options: InformerOptions<Raw, T>;
  /** Our own writes that the watch has yet to bring. Older events for those objects are ignored. */
  readonly #pendingWrites = new Map<string, { readonly version: bigint } | { readonly deletedUid: string }>();
  #version: string | undefined;
  #absent = false;
  #markSynced = (): void => undefined;

  constructor({ client, log }: { client: KubeClient; log: Logger }, options: InformerOptions<Raw, T>) {
    super();
    this.#client = client;
    this.#log = log.child({ resource: options.resource.plural });
    this.#options = options;
    this.synced = new Promise((resolve) => (this.#markSynced = resolve));
  }

  /** Whether the API server lacks the resource. */
  get absent(): boolean {
    return this.#absent;
  }

  async run(signal: AbortSignal): Promise<void> {
    this.health.succeeded();
    for (let failures = 0; !signal.aborted;) {
      const startedAtMs = performance.now();
      const failure = await this.#listAndWatch(signal).catch((error: unknown) => error);
      const lasted = performance.now() - startedAtMs > HEALTHY_WATCH_MS;
      failures = lasted && !isApiError(failure, 429, 500, 503, 504) ? 1 : failures + 1;
      if (failure !== undefined) await this.#recover(failure, signal);
      if (failure !== undefined || !lasted) await pause(backoffMs(BACKOFF, failures, failure), signal);
    }
  }

  /** Takes in the answer to our own write, so that the next reconcile needn't wait for the watch. */
  wrote(object: Raw): void {
    const key = keyOf(object.metadata);
    const version = BigInt(object.metadata.resourceVersion);
    if (this.#version !== undefined && BigInt(this.#version) >= version) return;
    const pending = this.#pendingWrites.get(key);
    // The answers to two writes may come in either order.
    if (pending && 'version' in pending && pending.version > version) return;
    this.#pendingWrites.set(key, { version });
    this.put(key, object.metadata.uid, this.#trim(object));
  }

  /** As `wrote`, for an object without finalizers that we deleted. */
  deleted(object: ObjectName & { readonly uid: string }): void {
    const key = keyOf(object);
    if (this.uidOf(key) !== object.uid) return;
    this.#pendingWrites.set(key, { deletedUid: object.uid });
    this.put(key, object.uid, undefined);
  }

  /** For an object that we deleted, and that finalizers or a grace period may keep a while. */
  async reread(object: ObjectName & { readonly uid: string }, signal: AbortSignal): Promise<void> {
    const present = await this.#client.get(this.#options.resource, object, signal);
    if (present) this.wrote(present);
    else this.deleted(object);
  }

  /** Resolves once the cache shows every object that exists now, however far behind the watch is. */
  async catchUp(signal: AbortSignal): Promise<void> {
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        await this.#client.listEach(
          this.#options.resource,
          this.#options,
          (each) => this.wrote(each),
          signal,
        );
        return;
      } catch (error) {
        if (isApiError(error, NO_SUCH_RESOURCE)) return;
        await pause(backoffMs(BACKOFF, failures, error), signal);
      }
    }
  }

  async #listAndWatch(signal: AbortSignal): Promise<void> {
    const { resource } = this.#options;
    const resourceVersion = this.#version ?? (await this.#list(signal));
    const { least, spread, afterFailure } = WATCH_SECONDS;
    const timeoutSeconds = this.health.isFailing ? afterFailure : least + Math.round(spread * Math.random());
    const idleTimeoutMs = this.#options.idleTimeoutMs ?? timeoutSeconds * 1000 + WATCH_SLACK_MS;
    const options = { ...this.#options, resourceVersion, timeoutSeconds, idleTimeoutMs };
    const startedAtMs = performance.now();
    await this.#client.watch(resource, options, (event) => this.#receive(event), signal);
    if (performance.now() - startedAtMs > HEALTHY_WATCH_MS) this.health.succeeded();
    else if (this.#version === resourceVersion)
      throw new Error(`the watch of ${resource.plural} ended at once`);
  }

  async #recover(error: unknown, signal: AbortSignal): Promise<void> {
    const expired = isApiError(error, 410);
    // After etcd is restored from a backup, our version is in the server's future.
    const rewound = isApiError(error, 504) && error.causes.includes('ResourceVersionTooLarge');
    const unserved = isApiError(error, NO_SUCH_RESOURCE);
    if (expired || rewound || unserved) this.#version = undefined;
    const absent = unserved && this.#options.optional === true && (await this.#isGone(signal));
    if (signal.aborted) return;
    if (absent) {
      this.#absent = true;
      this.health.succeeded();
      this.#replaceAll(new Map());
    } else if (!expired) this.health.failed(error);
    const level = expired || absent ? 'debug' : this.#isRoutine(error) ? 'info' : 'warn';
    this.#log[level]({ error: describeError(error) }, 'watch interrupted');
  }

  /**
   * The server says "not now" while it starts the cache of a resource that nobody has watched yet, and 404 while it
   * takes up a new CRD. If either lasts, the daemon reports that it is behind.
   */
  #isRoutine(error: unknown): boolean {
    return (
      isApiError(error, 429) || (this.#options.optional === true && this.size === 0 && isApiError(error, 404))
    );
  }

  /** A resource that isn't served may still have objects: its version is turned off, or the server is starting. */
  async #isGone(signal: AbortSignal): Promise<boolean> {
    if (this.#absent) return true;
    const name = definitionNameOf(this.#options.resource);
    try {
      const definition = await this.#client.get(Resources.definitions, { name }, signal);
      const version = this.#options.resource.apiVersion.split('/')[1];
      const isOthers = definition?.spec.versions?.every((each) => each.name !== version) === true;
      if (isOthers)
        this.#log.warn(
          { version },
          'ignoring a resource whose definition lacks the version that Byway reads',
        );
      return definition === undefined || isOthers;
    } catch (error) {
      // Deleting a CRD deletes its objects first, so without the right to ask, a filled cache speaks against it.
      return isApiError(error, 403) && this.size === 0;
    }
  }

  async #list(signal: AbortSignal): Promise<string> {
    // A list shows every write made before it began.
    this.#pendingWrites.clear();
    const listed = new Map<string, ListedObject<T>>();
    const keep = (object: Raw): void => {
      const { uid, resourceVersion } = object.metadata;
      const value = this.#trim(object);
      if (!this.health.isFailing) this.health.succeeded();
      if (value) listed.set(keyOf(object.metadata), { uid, resourceVersion, value });
    };
    const version = await this.#client.listEach(this.#options.resource, this.#options, keep, signal);
    for (const [key, pending] of this.#pendingWrites) {
      if ('version' in pending ? pending.version <= BigInt(version) : !listed.has(key))
        this.#pendingWrites.delete(key);
    }
    this.#absent = false;
    this.health.succeeded();
    this.#replaceAll(listed);
    return (this.#version = version);
  }

  #replaceAll(listed: ReadonlyMap<string, ListedObject<T>>): void {
    for (const [key, entry] of listed) if (!this.#isStale(key, entry)) this.put(key, entry.uid, entry.value);
    for (const key of this.keys())
      if (!listed.has(key) && !this.#pendingWrites.has(key)) this.put(key, '', undefined);
    this.#markSynced();
  }

  #receive({ type, object }: WatchEvent<Raw>): void {
    const { metadata } = object;
    this.#version = metadata.resourceVersion;
    this.health.succeeded();
    if (type === 'BOOKMARK') return;
    const key = keyOf(metadata);
    if (this.#isStale(key, metadata, type === 'DELETED')) return;
    this.put(key, metadata.uid, type === 'DELETED' ? undefined : this.#trim(object));
  }

  #isStale(key: string, { uid, resourceVersion }: Omit<ListedObject<T>, 'value'>, deleted = false): boolean {
    const pending = this.#pendingWrites.get(key);
    if (!pending) return false;
    if (
      'version' in pending
        ? BigInt(resourceVersion) < pending.version
        : uid === pending.deletedUid && !deleted
    )
      return true;
    this.#pendingWrites.delete(key);
    return false;
  }

  /** One object that can't be read mustn't stop the events of all others. */
  #trim(object: Raw): T | undefined {
    try {
      return this.#options.trim(object);
    } catch (error) {
      this.#log.error(
        { object: keyOf(object.metadata), error: describeError(error) },
        'ignoring an unreadable object',
      );
      return undefined;
    }
  }
}

interface ListedObject<T> {
  readonly uid: string;
  readonly resourceVersion: string;
  readonly value: T;
}
