import { describeError } from '../model/errors';
import type { Logger } from '../telemetry/log';
import type { Metrics, QueueMetrics } from '../telemetry/metrics';
import { isApiError } from './api-error';
import { backoffMs, untilAborted, type Backoff } from './loops';

export type Reconciler = (key: string, signal: AbortSignal) => Promise<void> | void;

export interface QueueOptions {
  /** The `queue` label of its metrics and log lines. */
  readonly name: string;
  readonly concurrency: number;
  readonly backoff?: Backoff;
}

/** Keys that need work. A key is never reconciled twice at once, and one that fails is retried for ever. */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #log: Logger;
  readonly #metrics: QueueMetrics;
  readonly #waiting = new Set<string>();
  readonly #active = new Map<string, Promise<void>>();
  readonly #failures = new Map<string, number>();
  readonly #timers = new Map<string, { readonly timer: NodeJS.Timeout; readonly dueAtMs: number }>();
  #worker?: { readonly reconcile: Reconciler; readonly signal: AbortSignal };
  #dispatchPending = false;

  constructor({ log, metrics }: { log: Logger; metrics: Metrics }, options: QueueOptions) {
    this.#options = options;
    this.#log = log.child({ queue: options.name });
    this.#metrics = metrics.queue(options.name, () => this.#waiting.size);
  }

  add(key: string): void {
    this.#waiting.add(key);
    this.#dispatchSoon();
  }

  /** Of several times asked for one key, the earliest holds. */
  addAfter(key: string, delayMs: number): void {
    const dueAtMs = performance.now() + delayMs;
    const pending = this.#timers.get(key);
    if (pending && pending.dueAtMs <= dueAtMs) return;
    clearTimeout(pending?.timer);
    const timer = setTimeout(() => {
      this.#timers.delete(key);
      this.add(key);
    }, delayMs).unref();
    this.#timers.set(key, { timer, dueAtMs });
  }

  /** Resolves when `signal` has aborted and work in hand has ended. Keys keep until it is run again. */
  async run(reconcile: Reconciler, signal: AbortSignal): Promise<void> {
    this.#worker = { reconcile, signal };
    this.#dispatchSoon();
    await untilAborted(signal);
    await Promise.all(this.#active.values());
  }

  // A microtask folds the events of one read from the network into one reconcile, at no cost in latency.
  #dispatchSoon(): void {
    if (this.#dispatchPending) return;
    this.#dispatchPending = true;
    queueMicrotask(() => {
      this.#dispatchPending = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    if (!this.#worker) return;
    const { reconcile, signal } = this.#worker;
    for (const key of this.#waiting) {
      if (signal.aborted || this.#active.size >= this.#options.concurrency) return;
      if (this.#active.has(key)) continue;
      this.#waiting.delete(key);
      const work = this.#attempt(key, reconcile, signal).then(() => {
        this.#active.delete(key);
        this.#dispatchSoon();
      });
      this.#active.set(key, work);
    }
  }

  async #attempt(key: string, reconcile: Reconciler, signal: AbortSignal): Promise<void> {
    const startedAtMs = performance.now();
    try {
      await reconcile(key, signal);
      this.#failures.delete(key);
    } catch (error) {
      if (signal.aborted) this.#waiting.add(key);
      else this.#retry(key, error);
    }
    this.#metrics.synced((performance.now() - startedAtMs) / 1000);
  }

  #retry(key: string, error: unknown): void {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    this.#metrics.failed();
    // Losing a race with another writer once or twice is routine.
    const level = isApiError(error, 409) && failures < 4 ? 'debug' : 'warn';
    this.#log[level]({ key, failures, error: describeError(error) }, 'sync failed; will retry');
    this.addAfter(key, backoffMs(this.#options.backoff ?? { firstMs: 20, maxMs: 30_000 }, failures, error));
  }
}
