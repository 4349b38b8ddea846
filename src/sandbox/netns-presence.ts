/** Whether a record's namespace still exists, for a reader that may be in a container with a partial view. */
import { lstatSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { currentBootId, Netns } from '../linux/netns';
import { hasCode } from '../model/errors';
import type { MountView, StoredRecord } from '../state/record-format';

/** `unseen`: it isn't at its path, but from here it wouldn't be even if it were alive. */
export type Presence = 'live' | 'gone' | 'unseen';

type Located = Pick<StoredRecord, 'netns' | 'vantage'>;

/** `root` is where the host's root is mounted. */
export function reopenNetns({ netns }: Located, root = '/'): Netns | undefined {
  return Netns.reopen(join(root, netns.path), netns);
}

export async function presenceOf(record: Located, root = '/'): Promise<Presence> {
  const netns = reopenNetns(record, root);
  await netns?.close();
  if (netns !== undefined) return 'live';
  return isProvablyGone(record, root) ? 'gone' : 'unseen';
}

/** What to record, so that later readers can prove that the namespace at `path` is gone. */
export function mountViewOf(path: string): MountView {
  return { mounts: ownMounts(), directory: fileId(directoryOf(path)) };
}

function isProvablyGone({ netns, vantage: mountView }: Located, root: string): boolean {
  // Without a view of the mounts the agent wrote it: nothing is released for it, and a live pod is adopted again.
  if (netns.bootId !== currentBootId() || mountView === undefined) return true;
  if (root === '/' && mountView.mounts === ownMounts()) return true;
  const directory = join(root, directoryOf(netns.path));
  if (fileId(directory) !== mountView.directory) return false;
  // Every view of the same directory has the same files, but mounts made later only reach a slave.
  const removed = lstatSync(join(root, netns.path), { throwIfNoEntry: false }) === undefined;
  return removed || isSlaveMount(realpathSync(directory));
}

/** A process's own directory goes when it does. */
function directoryOf(path: string): string {
  return path.startsWith('/proc/') ? '/proc' : dirname(path);
}

function ownMounts(): string {
  return `${fileId('/proc/self/ns/mnt')} ${fileId('/')}`;
}

function fileId(path: string): string {
  try {
    const { dev, ino } = statSync(path, { bigint: true });
    return `${dev}:${ino}`;
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return 'absent';
    throw error;
  }
}

function isSlaveMount(directory: string): boolean {
  const mounts = readFileSync('/proc/self/mountinfo', 'utf8').split('\n');
  // Later lines cover earlier ones. The fifth field is the mount point, and the tags end at a lone dash.
  const holder = mounts.findLast((line) => {
    const point = line.split(' ')[4];
    return point !== undefined && `${directory}/`.startsWith(join(point, '/'));
  });
  return holder?.split(' - ')[0]?.includes(' master:') ?? false;
}
