import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { hasCode } from '../model/errors';
import { ApiError } from './api-error';

export type Loop = (signal: AbortSignal) => Promise<void>;

/** Runs loops until `signal` aborts. One that fails stops the rest, and its error is thrown once they have ended. */
export async function runTogether(signal: AbortSignal, loops: readonly Loop[]): Promise<void> {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const abort = (): void => stop.abort();
  signal.addEventListener('abort', abort);
  if (signal.aborted) abort();
  const running = loops.map(async (loop) => loop(stop.signal));
  try {
    await Promise.all(running);
  } finally {
    abort();
    signal.removeEventListener('abort', abort);
    await Promise.allSettled(running);
  }
}

export interface Runnable {
  readonly run: Loop;
}

export function runAll(parts: readonly Runnable[], signal: AbortSignal): Promise<void> {
  return runTogether(
    signal,
    parts.map((part) => part.run.bind(part)),
  );
}

/** Runs every task, `limit` at a time, and resolves to the errors of those that failed. */
export async function inParallel(tasks: readonly (() => Promise<void>)[], limit: number): Promise<unknown[]> {
  const errors: unknown[] = [];
  const remaining = tasks.values();
  const work = async (): Promise<void> => {
    for (const task of remaining) await task().catch((error: unknown) => errors.push(error));
  };
  await Promise.all(Array.from({ length: limit }, work));
  return errors;
}

/** Ends early, without an error, when `signal` aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  try {
    await setTimeout(ms, undefined, { signal });
  } catch (error) {
    if (!hasCode(error, 'ABORT_ERR')) throw error;
  }
}

/** Resolves when `signal` aborts, or when `sooner` resolves. */
export function untilAborted(signal: AbortSignal, sooner?: Promise<unknown>): Promise<void> {
  return new Promise((resolve, reject) => {
    const end = (): void => {
      signal.removeEventListener('abort', end);
      resolve();
    };
    signal.addEventListener('abort', end);
    if (signal.aborted) end();
    sooner?.then(end, reject);
  });
}

export interface Backoff {
  readonly firstMs: number;
  readonly maxMs: number;
}

/** Doubles with each failure, is jittered so that nodes don't return in step, and obeys `Retry-After`. */
export function backoffMs({ firstMs, maxMs }: Backoff, failures: number, error?: unknown): number {
  const ceilingMs = Math.min(firstMs * 2 ** (failures - 1), maxMs);
  return (error instanceof ApiError ? error.retryAfterMs : 0) + (ceilingMs * (1 + Math.random())) / 2;
}
