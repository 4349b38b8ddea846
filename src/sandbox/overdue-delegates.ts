/** A delegate whose plugin was killed still has the lock, and nobody to end it. So whoever needs that lock does. */
import { lockHoldersOf } from '../linux/lock-holders';
import { killProcessGroup } from '../linux/process-group';
import { FileLock } from '../state/file-lock';
import type { StateLayout } from '../state/layout';
import type { ContainerId } from '../model/container-id';
import { readRecords } from '../state/records';

const LOCK_WAIT_MS = 30_000;
const LOOK_MS = 1000;
/** Lets a plugin that is alive end its own delegate, and say why. */
const GRACE_SECONDS = 2;

/** How long the container's delegates may take. Without a record that has any, none can be running. */
export function timeoutOf(layout: StateLayout, containerId: ContainerId): number {
  const limits = readRecords(layout, containerId).records.flatMap(
    ({ delegates }) => delegates?.timeoutSeconds ?? [],
  );
  return limits.length > 0 ? Math.max(...limits) : Infinity;
}

/** For a lock that is taken: ends any delegate that has had it too long, and then takes it. */
export async function takeFromOverdue(path: string, timeoutSeconds: number): Promise<FileLock | undefined> {
  if (timeoutSeconds === Infinity) return undefined;
  const overdue = lockHoldersOf(path).filter(
    ({ group, ageSeconds, environment }) =>
      group > 1 &&
      ageSeconds > timeoutSeconds + GRACE_SECONDS &&
      environment.some((variable) => variable.startsWith('CNI_COMMAND=')),
  );
  for (const { group } of overdue) killProcessGroup(group);
  return overdue.length > 0 ? FileLock.take(path, LOOK_MS) : undefined;
}

/** Gives `undefined` if the lock is still taken after `LOCK_WAIT_MS`. */
export async function waitForLock(path: string, timeoutSeconds: () => number): Promise<FileLock | undefined> {
  for (let waitedMs = 0; waitedMs < LOCK_WAIT_MS; waitedMs += LOOK_MS) {
    const lock = (await FileLock.take(path, LOOK_MS)) ?? (await takeFromOverdue(path, timeoutSeconds()));
    if (lock !== undefined) return lock;
  }
  return undefined;
}
