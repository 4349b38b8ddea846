import { statSync } from 'node:fs';
import { offerAddonDirectory } from '../linux/addon';
import { FileLock } from '../state/file-lock';
import type { NodeAccess } from './container-lock';
import { collectGarbage } from './garbage-collection';
import type { Finding } from './garbage-finding';
import { unprogramAll } from './unprogram-all';

/** `byway cleanup`: collects garbage and, with `all`, also takes Byway out of live pods. */
export async function cleanUp(node: NodeAccess, { all = false, dryRun = false }): Promise<Finding[]> {
  const { layout, host } = node;
  if (statSync(layout.root, { throwIfNoEntry: false }) === undefined) return [];
  offerAddonDirectory(layout.root);
  const lock = all && !dryRun ? takeAgentLock(layout.agentLock) : undefined;
  try {
    const collected = await collectGarbage(layout, { host, dryRun });
    return all ? [...collected, ...(await unprogramAll(node, { dryRun }))] : collected;
  } finally {
    lock?.remove();
  }
}

function takeAgentLock(path: string): FileLock {
  const lock = FileLock.tryTake(path);
  if (lock !== undefined) return lock;
  throw new Error(
    'an agent runs on this node and would put the rules back: stop it first, or leave out --all',
  );
}
