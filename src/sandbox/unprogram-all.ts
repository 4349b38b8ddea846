import { GATEWAY_NAMESPACE } from '../model/api/names';
import { describeError } from '../model/errors';
import { setBlackholes } from '../proxy/routes/blackholes';
import { enableForwarding } from '../proxy/routes/forwarding';
import type { StoredRecord } from '../state/record-format';
import { listContainers, readRecords, removeRecord } from '../state/records';
import { type Container, type NodeAccess, withContainer } from './container-lock';
import { type Finding, findingFor } from './garbage-finding';
import { presenceOf, reopenNetns } from './netns-presence';
import { unprogram } from './program-from-snapshot';

/**
 * Takes Byway's rules and routes out of every live namespace. Pods keep their interfaces and records, so
 * their DEL still works. The caller holds the agent's lock, or the agent would put everything back.
 */
export async function unprogramAll(node: NodeAccess, { dryRun = false } = {}): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const containerId of listContainers(node.layout)) {
    for (const record of readRecords(node.layout, containerId).records) {
      if ((await presenceOf(record, node.host.root)) !== 'live') continue;
      try {
        if (!dryRun)
          await withContainer(node, containerId, (container) => unprogramRecord(container, record));
        const detail = `Byway's rules and routes in ${record.netns.path}`;
        findings.push(findingFor(record, dryRun ? 'programmed' : 'unprogrammed', detail));
      } catch (error) {
        findings.push(findingFor(record, 'failed', describeError(error)));
      }
    }
  }
  return findings;
}

async function unprogramRecord({ layout, host, lock }: Container, record: StoredRecord): Promise<void> {
  const netns = reopenNetns(record, host.root);
  try {
    if (netns !== undefined) {
      // Forwarding first: without its rules a gateway would route for anyone.
      if (record.pod?.namespace === GATEWAY_NAMESPACE) {
        enableForwarding(netns, [], host.root);
        setBlackholes(netns, []);
      }
      await unprogram(netns, lock);
    }
  } finally {
    await netns?.close();
  }
  // No DEL will ever come for the host.
  if (record.origin === 'host') removeRecord(layout, record);
}
