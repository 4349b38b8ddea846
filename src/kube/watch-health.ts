import { describeError } from '../model/errors';
import { isApiError } from './api-error';

/** A restart of the API server, or one lost connection, is mended within this. */
const GRACE_MS = 8_000;
/** Longer than any request may stay silent, so it counts only where no failure does. */
const MAX_IDLE_MS = 45_000;

/** When an informer last heard from the API server, and what has gone wrong since. */
export class WatchHealth {
  #succeededAtMs = performance.now();
  #failure: { readonly sinceMs: number; readonly error: unknown } | undefined;

  /** Whether the last attempt failed, which may yet be mended unnoticed. */
  get isFailing(): boolean {
    return this.#failure !== undefined;
  }

  succeeded(): void {
    this.#succeededAtMs = performance.now();
    this.#failure = undefined;
  }

  failed(error: unknown): void {
    this.#failure = { sinceMs: this.#failure?.sinceMs ?? performance.now(), error };
  }

  /** Why the cache may be out of date, once that is more than a transient error. */
  problem(nowMs = performance.now()): string | undefined {
    if (this.#failure) {
      const { sinceMs, error } = this.#failure;
      // No retry mends a missing right.
      if (isApiError(error, 401, 403) || nowMs - sinceMs >= GRACE_MS) return describeError(error);
    }
    return nowMs - this.#succeededAtMs >= MAX_IDLE_MS ? 'the API server sends nothing' : undefined;
  }
}
