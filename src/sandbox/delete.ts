import { Netns } from '../linux/netns';
import type { ContainerId } from '../model/container-id';
import type { StoredRecord } from '../state/record-format';
import { type NodeAccess, usableRecords, withContainer } from './container-lock';
import { presenceOf } from './netns-presence';
import { tearDown } from './tear-down';

/** The runtime's DEL of one record. Throws if any of it remains. */
export function deleteSandbox(
  node: NodeAccess,
  containerId: ContainerId,
  ifname: string,
  netnsPath: string | undefined,
): Promise<void> {
  return withContainer(node, containerId, async (container) => {
    const record = usableRecords(container).find((candidate) => candidate.ifname === ifname);
    if (record === undefined) return;
    const named = await compareNetns(record, netnsPath);
    if (named === 'other' && (await presenceOf(record)) === 'live') {
      // Such as the DEL after an ADD that was refused because this sandbox has the container ID.
      node.warn(`DEL names another namespace than the live one at ${record.netns.path}, which is left alone`);
      return;
    }
    const left = await tearDown(container, record, named === 'same' ? netnsPath : undefined);
    if (left.length > 0) throw new Error(left.join('; '));
  });
}

async function compareNetns(
  record: StoredRecord,
  path: string | undefined,
): Promise<'same' | 'other' | 'none'> {
  const netns = path ? Netns.open(path) : undefined;
  if (netns === undefined) return 'none';
  try {
    const { inode, cookie } = netns.identity();
    return inode === record.netns.inode && cookie === record.netns.cookie ? 'same' : 'other';
  } finally {
    await netns.close();
  }
}
