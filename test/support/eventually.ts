import { setTimeout as sleep } from 'node:timers/promises';
import { allowing } from './slowdown';

export interface Patience {
  timeoutMs?: number;
  intervalMs?: number;
}

/**
 * Calls `check` until it neither throws nor returns `false`, and returns its value.
 * At the deadline it throws the check's last error.
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeoutMs = 30_000, intervalMs = 100 }: Patience = {},
): Promise<Exclude<T, false>> {
  const deadline = performance.now() + allowing(timeoutMs);
  const stillFalse = new Error(`still false after ${allowing(timeoutMs)} ms: ${check.toString()}`);
  for (;;) {
    try {
      const value = await check();
      if (value === false) throw stillFalse;
      return value as Exclude<T, false>;
    } catch (error) {
      if (performance.now() >= deadline) throw error;
    }
    await sleep(intervalMs);
  }
}
