import { type Stats, statSync } from 'node:fs';
import { pause } from '../kube/loops';

const CHECK_MS = 250;

/** Calls `restore` whenever `path` no longer leads to the file that is ours, and again until it does. */
export async function restoreWhenLost(
  path: string,
  ours: () => Stats | undefined,
  restore: () => Promise<void>,
  signal: AbortSignal,
  onFound = (): void => undefined,
): Promise<void> {
  let wasLost = false;
  while (!signal.aborted) {
    const isLost = !leadsTo(path, ours());
    if (!isLost) onFound();
    // Only at the second look, so that an `rm -r` that is under way can finish.
    if (isLost && wasLost) await restore();
    wasLost = isLost && !wasLost;
    await pause(CHECK_MS, signal);
  }
}

function leadsTo(path: string, file: Stats | undefined): boolean {
  try {
    const { dev, ino } = statSync(path);
    return dev === file?.dev && ino === file.ino;
  } catch {
    return false;
  }
}
