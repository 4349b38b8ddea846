import { hrtime } from 'node:process';

/** A monotonic time. `performance.now()` would load a millisecond's worth of modules into the plugin. */
export function nowMs(): number {
  return Number(hrtime.bigint()) / 1e6;
}
