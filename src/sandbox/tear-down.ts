import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { type ChainFailure, deleteChain, type PodCall } from '../attach/chain';
import { restoreRoutes } from '../attach/default-route';
import type { Netns } from '../linux/netns';
import { describeError } from '../model/errors';
import type { Delegation, StoredRecord } from '../state/record-format';
import { markForDeletion, readAllRecords, readRecords, removeRecord, writeRecord } from '../state/records';
import { Snapshot } from '../state/snapshot';
import { type Container, podCall } from './container-lock';
import { presenceOf, reopenNetns } from './netns-presence';

/**
 * Undoes one record's ADD, however far that got, and removes the record. Returns what is left undone, as
 * sentences: the record then stays with just that, for garbage collection.
 *
 * `runtimePath` is the runtime's own spelling of the namespace's path, which some delegates compare.
 */
export async function tearDown(
  container: Container,
  record: StoredRecord,
  runtimePath?: string,
): Promise<string[]> {
  const deleting: StoredRecord = { ...record, phase: 'deleting' };
  await tolerating(container, () => markForDeletion(container.layout, record));
  // Never the bare path, which may by now be another pod's.
  const netns = reopenNetns(record, container.host.root);
  let failures: ChainFailure[] = [];
  try {
    if (netns !== undefined) {
      // If we are killed, the agent then puts no rules back, and garbage collection finishes the job.
      await tolerating(container, () => writeRecord(container.layout, deleting));
      await tolerating(container, () => withdrawServices(container, record, netns));
    }
    if (record.delegates !== undefined) {
      const call = podCall(container, record.delegates, netns ? (runtimePath ?? record.netns.path) : '');
      failures = await detach(container, record.delegates.delegations, call);
    }
    if (netns !== undefined)
      await tolerating(container, () => restoreRoutes(netns, record.replacedRoutes ?? []));
  } finally {
    await netns?.close();
  }

  if (record.delegates === undefined || failures.length === 0) {
    removeRecord(container.layout, record);
    return [];
  }
  const delegates = { ...record.delegates, delegations: failures.map(({ remains }) => remains) };
  await tolerating(container, () => writeRecord(container.layout, { ...deleting, delegates }));
  return failures.map(
    ({ remains, error }) => `${remains.attachment} (${remains.ifname}): ${describeError(error)}`,
  );
}

/** Releasing addresses matters more than any such step, and must work on a full disk. */
async function tolerating(container: Container, run: () => void | Promise<void>): Promise<void> {
  try {
    await run();
  } catch (error) {
    container.warn(describeError(error));
  }
}

async function withdrawServices(container: Container, record: StoredRecord, netns: Netns): Promise<void> {
  const { layout, containerId, lock } = container;
  const { records } = readRecords(layout, containerId);
  const others = records.filter(({ ifname, phase }) => ifname !== record.ifname && phase === 'ready');
  const { programFromSnapshot, unprogram } = await import('./program-from-snapshot');
  if (others.length === 0) await unprogram(netns, lock);
  else await programFromSnapshot(netns, lock, others, new Snapshot(layout), container.host.root);
}

async function detach(
  container: Container,
  delegations: readonly Delegation[],
  call: PodCall,
): Promise<ChainFailure[]> {
  const failures: ChainFailure[] = [];
  for (const delegation of delegations.toReversed()) {
    const error = call.netnsPath === '' ? await deviceInUse(container, delegation) : undefined;
    const failure = error ? { error, remains: delegation } : await deleteChain(delegation, call);
    const { deviceInfoFile } = delegation;
    if (failure !== undefined) failures.unshift(failure);
    else if (deviceInfoFile) rmSync(join(call.host.root ?? '/', deviceInfoFile), { force: true });
  }
  return failures;
}

/** A late DEL would reset a device that the kubelet has since given to another pod. */
async function deviceInUse(container: Container, delegation: Delegation): Promise<Error | undefined> {
  const device = deviceOf(delegation);
  if (device === undefined) return undefined;
  for (const other of readAllRecords(container.layout).records) {
    const holds = other.delegates?.delegations.some((held) => deviceOf(held) === device) ?? false;
    if (!holds || other.containerId === container.containerId) continue;
    if ((await presenceOf(other, container.host.root)) === 'gone') continue;
    return new Error(`device ${device} now belongs to container ${other.containerId}, so its DEL must wait`);
  }
  return undefined;
}

function deviceOf({ capabilityArgs: { deviceID } }: Delegation): string | undefined {
  return typeof deviceID === 'string' ? deviceID : undefined;
}
