import { isDeepStrictEqual } from 'node:util';
import type { Netns } from '../../linux/netns';
import type { HostLink } from '../../model/npwg/host-network';
import { withContainer } from '../../sandbox/container-lock';
import { unprogram } from '../../sandbox/program-from-snapshot';
import type { ContainerId } from '../../model/container-id';
import { readRecords, removeRecord, writeRecord } from '../../state/records';
import type { AgentContext } from '../context';

const KEY = { containerId: 'host' as ContainerId, ifname: 'host' };

/**
 * Records the node's own namespace as a sandbox with these links, which the sandboxManager then keeps like any
 * other. With no links it takes out what an earlier agent put there.
 */
export async function recordHostLinks(
  { layout, log }: AgentContext,
  own: Netns,
  links: readonly HostLink[],
): Promise<void> {
  const netns = { path: own.path, ...own.identity() };
  const [known] = readRecords(layout, KEY.containerId).records;
  // Not writing what is there already lets an agent restart on a full disk.
  if (known ? isDeepStrictEqual([known.netns, known.links], [netns, links]) : links.length === 0) return;
  const node = { layout, host: { env: {} }, warn: (message: string) => log.warn(message) };
  await withContainer(node, KEY.containerId, async ({ lock }) => {
    if (links.length === 0) {
      await unprogram(own, lock);
      removeRecord(layout, KEY);
      return;
    }
    writeRecord(layout, {
      ...KEY,
      origin: 'host',
      phase: 'ready',
      createdAt: new Date().toISOString(),
      netns,
      links,
    });
  });
}
