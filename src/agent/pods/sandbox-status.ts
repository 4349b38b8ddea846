/** Sets a sandbox's `status` from the outcomes of its syncs. */
import type { Sandbox } from './sandbox';

/** A sync that races with a link's removal fails, and the next one succeeds. */
const FAILURE_GRACE_MS = 200;
/** An ADD has the lock while its delegates run, and an agent's sync waits for that. */
const BUSY_GRACE_MS = 10_000;
const CURRENT = {};

const behindSinceMs = new WeakMap<Sandbox, number>();

export function noteCurrent(sandbox: Sandbox): void {
  behindSinceMs.delete(sandbox);
  sandbox.status = CURRENT;
}

export function noteBusy(sandbox: Sandbox): void {
  noteBehind(sandbox, 'another process holds its lock', BUSY_GRACE_MS);
}

export function noteFailure(sandbox: Sandbox, why: string): void {
  noteBehind(sandbox, why, FAILURE_GRACE_MS);
}

function noteBehind(sandbox: Sandbox, why: string, graceMs: number): void {
  const sinceMs = behindSinceMs.get(sandbox) ?? performance.now();
  behindSinceMs.set(sandbox, sinceMs);
  if (performance.now() - sinceMs >= graceMs && sandbox.status?.problem !== why)
    sandbox.status = { problem: why };
}
