import { runDelegate } from '../attach/delegate';
import { networkInput } from '../attach/delegate-input';
import { describeError } from '../model/errors';
import { isAtLeast, VERB_SINCE } from '../model/npwg/cni-versions';
import { FileLock } from '../state/file-lock';
import type { Delegation, StoredRecord } from '../state/record-format';
import { readAllRecords } from '../state/records';
import type { NodeAccess } from './container-lock';

/**
 * Sends GC to the plugins of the networks that these records attached, and returns what failed. The
 * runtime's list names only primary interfaces, and would have a delegate free every address, so each
 * network gets a list of all that any record holds on it.
 */
export async function forwardGc(
  { layout, host }: NodeAccess,
  sources: readonly StoredRecord[],
  cniPath: string,
  timeoutSeconds: number,
): Promise<string[]> {
  const chains = sources.flatMap(delegationsOf).map(({ chain }) => chain);
  const willing = chains.filter(
    (chain) => chain.disableGC !== true && isAtLeast(chain.cniVersion, VERB_SINCE.GC),
  );
  const lock = willing.length > 0 ? FileLock.tryTake(layout.gcLock) : undefined;
  if (lock === undefined) return [];
  const problems: string[] = [];
  try {
    const { records, unusable } = readAllRecords(layout);
    // What these hold is unknown. That goes for Multus's links too: they have no config name in a record,
    // and two attachments may share one, and with it their addresses.
    if (unusable.length > 0 || records.some(({ origin }) => origin === 'observed' || origin === 'adopted'))
      return [];
    for (const chain of new Map(willing.map((one) => [JSON.stringify(one), one])).values()) {
      // Plugins file their leases under the name, and the primary's aren't on our list.
      if ([...sources, ...records].some(({ configName }) => configName === chain.name)) continue;
      const list = records.flatMap((record) =>
        delegationsOf(record)
          .filter((delegation) => delegation.chain.name === chain.name)
          .map(({ ifname }) => ({ containerID: record.containerId, ifname })),
      );
      for (const plugin of chain.plugins) {
        const input = networkInput(chain, plugin, {
          'cni.dev/valid-attachments': list,
          'cni.dev/attachments': list,
        });
        await runDelegate(
          input,
          { CNI_COMMAND: 'GC' },
          { host, cniPath, timeoutSeconds, lockFd: lock.fd },
        ).catch((error: unknown) => problems.push(`network ${chain.name}: ${describeError(error)}`));
      }
    }
  } finally {
    lock.remove();
  }
  return problems;
}

function delegationsOf(record: StoredRecord): readonly Delegation[] {
  return record.delegates?.delegations ?? [];
}
