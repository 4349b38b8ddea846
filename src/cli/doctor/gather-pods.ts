import { closeSync, openSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { unlessAbsent } from '../../linux/optional-files';
import type { Netns } from '../../linux/netns';
import { CLEAN_ENVIRONMENT } from '../../linux/search-path';
import { describeError } from '../../model/errors';
import { readTopology } from '../../proxy/links/uplink';
import type { Finding } from '../../sandbox/garbage-finding';
import { collectGarbage } from '../../sandbox/garbage-collection';
import { interfacesOf, planSandbox, wiringOf } from '../../proxy/desired-state';
import { reopenNetns } from '../../sandbox/netns-presence';
import { checkSandbox } from '../../sandbox/program';
import { UnusableFile } from '../../state/files';
import type { ContainerId, StateLayout } from '../../state/layout';
import type { StoredRecord } from '../../state/record-format';
import { listContainers, readRecords } from '../../state/records';
import { Snapshot } from '../../state/snapshot';
import { parseStamp, readStampText } from '../../state/last-applied';

/** Longer than the snapshot's files lag behind the agent, and than a change takes. */
const SECOND_LOOK_MS = 500;

export interface LivePod {
  readonly containerId: ContainerId;
  /** `namespace/name`, or what else it is. */
  readonly name: string;
  readonly differences: readonly string[];
}

export interface PodsFacts {
  readonly live: readonly LivePod[];
  /** What `byway cleanup --dry-run` would list. */
  readonly findings: readonly Finding[];
}

/** Takes no lock, so that it holds up no pod. A difference counts only if it is still there a moment later. */
export async function gatherPods(layout: StateLayout, root: string): Promise<PodsFacts> {
  const lookAt = async (containerIds: readonly ContainerId[]): Promise<LivePod[]> => {
    const pods: (LivePod | undefined)[] = [];
    for (const containerId of containerIds) pods.push(await examine(layout, root, containerId));
    return pods.filter((pod) => pod !== undefined);
  };
  const first = await lookAt(listContainers(layout));
  const suspects = first.filter(({ differences }) => differences.length > 0);
  if (suspects.length > 0) await setTimeout(SECOND_LOOK_MS);
  return {
    live: [
      ...first.filter((pod) => !suspects.includes(pod)),
      ...(await lookAt(suspects.map(({ containerId }) => containerId))),
    ],
    findings: await collectGarbage(layout, { host: { env: CLEAN_ENVIRONMENT, root }, dryRun: true }),
  };
}

async function examine(
  layout: StateLayout,
  root: string,
  containerId: ContainerId,
): Promise<LivePod | undefined> {
  const records = readRecords(layout, containerId).records.filter(({ phase }) => phase === 'ready');
  const [record] = records;
  const netns = record && reopenNetns(record, root);
  if (!record || !netns) return undefined;
  const other = record.origin === 'host' ? 'the host' : `container ${containerId.slice(0, 13)}`;
  const name = record.pod ? `${record.pod.namespace}/${record.pod.name}` : other;
  const fd = unlessAbsent(() => openSync(layout.lock(containerId), 'r'));
  try {
    const programmed = fd !== undefined && parseStamp(readStampText({ fd })).dataplanes.length > 0;
    const differences = programmed
      ? await checkSandbox(netns, { fd })
      : checkUnprogrammed(netns, records, new Snapshot(layout));
    return { containerId, name, differences };
  } catch (error) {
    // The snapshot has a check of its own.
    const differences =
      error instanceof UnusableFile ? [] : [`its rules can't be read: ${describeError(error)}`];
    return { containerId, name, differences };
  } finally {
    if (fd !== undefined) closeSync(fd);
    await netns.close();
  }
}

function checkUnprogrammed(netns: Netns, records: readonly StoredRecord[], snapshot: Snapshot): string[] {
  const { paths } = planSandbox(
    records,
    wiringOf(interfacesOf(records, snapshot), readTopology(netns)),
    snapshot,
  );
  return paths.length > 0 ? ["it has none of its networks' Services"] : [];
}
