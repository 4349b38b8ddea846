import { closeSync, openSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { unlessAbsent } from '../../linux/optional-files';
import { CLEAN_ENVIRONMENT } from '../../linux/search-path';
import { describeError } from '../../model/errors';
import { NEVER_APPLIED } from '../../proxy/last-applied';
import type { SectionName } from '../../proxy/section';
import { checkSandbox } from '../../sandbox/check';
import { collectGarbage } from '../../sandbox/garbage-collection';
import type { Finding } from '../../sandbox/garbage-finding';
import { reopenNetns } from '../../sandbox/netns-presence';
import type { StateLayout } from '../../state/layout';
import type { ContainerId } from '../../model/container-id';
import { LockFileStore } from '../../state/lock-file-store';
import { listContainers, readRecords } from '../../state/records';
import { Snapshot } from '../../state/snapshot';

/** Longer than the snapshot's files lag behind the agent, and than a change takes. */
const SECOND_LOOK_MS = 500;
const NO_LOCK_FILE = { readApplied: () => NEVER_APPLIED, readSlots: () => undefined };

export interface LivePod {
  readonly containerId: ContainerId;
  /** `namespace/name`, or what else it is. */
  readonly name: string;
  readonly differences: readonly string[];
  /** Its sections that are intact, but not those of the snapshot. */
  readonly outdated: readonly SectionName[];
  readonly fingerprint?: string;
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
    const snapshot = new Snapshot(layout);
    for (const containerId of containerIds) pods.push(await examine(layout, snapshot, root, containerId));
    return pods.filter((pod) => pod !== undefined);
  };
  const first = await lookAt(listContainers(layout));
  const suspects = first.filter(({ differences, outdated }) => differences.length + outdated.length > 0);
  if (suspects.length > 0) await setTimeout(SECOND_LOOK_MS);
  // While Services keep changing, a pod may be a step behind at both looks.
  const lasting = (pod: LivePod): LivePod =>
    suspects.some(
      ({ containerId, fingerprint }) => containerId === pod.containerId && fingerprint === pod.fingerprint,
    )
      ? pod
      : { ...pod, outdated: [] };
  return {
    live: [
      ...first.filter((pod) => !suspects.includes(pod)),
      ...(await lookAt(suspects.map(({ containerId }) => containerId))).map(lasting),
    ],
    findings: await collectGarbage(layout, { host: { env: CLEAN_ENVIRONMENT, root }, dryRun: true }),
  };
}

async function examine(
  layout: StateLayout,
  snapshot: Snapshot,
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
    const store = fd === undefined ? NO_LOCK_FILE : new LockFileStore({ fd });
    const { broken, isUnprogrammed, outdated, fingerprint } = await checkSandbox(
      netns,
      store,
      records,
      snapshot,
    );
    const differences = isUnprogrammed ? ["it has none of its networks' Services or policies"] : broken;
    return { containerId, name, differences, outdated, fingerprint };
  } catch (error) {
    return {
      containerId,
      name,
      differences: [`its rules can't be read: ${describeError(error)}`],
      outdated: [],
    };
  } finally {
    if (fd !== undefined) closeSync(fd);
    await netns.close();
  }
}
