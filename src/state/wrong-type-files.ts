/**
 * Removing what has the wrong type for its place in the state directory. A plugin may be at work there, so
 * each removal is by a call that fails on a thing of the right type.
 */
import { lstatSync, readdirSync, rmdirSync, rmSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { namesIn, unlessAbsent } from '../linux/optional-files';
import type { StateLayout } from './layout';
import { isContainerId } from '../model/container-id';

/** Gives the paths that it removed. A symbolic link is an operator's, and stays. */
export function removeObstacles({ records, locks, addresses, agentLock }: StateLayout): string[] {
  const files = [
    ...[records, locks, addresses].filter((path) => unlessAbsent(() => lstatSync(path))?.isFile()),
    ...containersIn(records, 'isFile'),
  ];
  for (const path of files) unlessAbsent(() => unlinkSync(path));
  const directories = [
    ...[agentLock].filter((path) => unlessAbsent(() => lstatSync(path))?.isDirectory()),
    ...containersIn(locks, 'isDirectory'),
  ];
  for (const path of directories) {
    for (const name of namesIn(path)) rmSync(join(path, name), { force: true, recursive: true });
    unlessAbsent(() => rmdirSync(path));
  }
  return [...files, ...directories];
}

function containersIn(directory: string, type: 'isFile' | 'isDirectory'): string[] {
  const entries = unlessAbsent(() => readdirSync(directory, { withFileTypes: true })) ?? [];
  return entries.flatMap((entry) =>
    entry[type]() && isContainerId(entry.name) ? join(directory, entry.name) : [],
  );
}
