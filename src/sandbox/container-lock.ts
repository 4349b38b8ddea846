import type { PodCall } from '../attach/chain';
import { CniCode, CniError, step } from '../attach/cni-error';
import type { DelegateHost } from '../attach/delegate';
import { describeError } from '../model/errors';
import type { FileLock } from '../state/file-lock';
import type { StateLayout } from '../state/layout';
import type { ContainerId } from '../model/container-id';
import type { StoredRecord } from '../state/record-format';
import { readRecords, releaseContainer, setAside } from '../state/records';
import { timeoutOf, waitForLock } from './overdue-delegates';

/** What every change to a sandbox needs. */
export interface NodeAccess {
  readonly layout: StateLayout;
  readonly host: DelegateHost;
  /** For an error that doesn't fail the call. */
  readonly warn: (message: string) => void;
}

/** A container whose lock we hold. */
export interface Container extends NodeAccess {
  readonly containerId: ContainerId;
  readonly lock: FileLock;
}

/** Waits for the container's lock, and holds it during `work`. */
export async function withContainer<T>(
  node: NodeAccess,
  containerId: ContainerId,
  work: (container: Container) => Promise<T>,
): Promise<T> {
  const timeoutSeconds = (): number => timeoutOf(node.layout, containerId);
  const lock = await waitForLock(node.layout.lock(containerId), timeoutSeconds).catch((cause: unknown) => {
    throw new CniError(CniCode.IoFailure, `lock container ${containerId}`, { cause });
  });
  if (lock === undefined) {
    throw new CniError(CniCode.TryAgainLater, `another call for container ${containerId} is still running`);
  }
  try {
    return await work({ ...node, containerId, lock });
  } finally {
    releaseContainer(node.layout, containerId, lock);
  }
}

/** Sets damaged records aside. A container with a record from a newer release is that release's to change. */
export function usableRecords({ layout, containerId, warn }: Container): StoredRecord[] {
  return step(CniCode.IoFailure, 'read the records', () => {
    const { records, unusable } = readRecords(layout, containerId);
    const newer = unusable.find(({ kind }) => kind === 'newer');
    if (newer !== undefined) throw newer;
    for (const file of unusable) warn(`${describeError(file)}; moved to ${setAside(layout, file)}`);
    return records;
  });
}

export function podCall(
  { containerId, host, lock }: Container,
  delegates: NonNullable<StoredRecord['delegates']>,
  netnsPath: string,
): PodCall {
  // The plugins may have moved since ADD.
  const directories = [delegates.cniPath, host.env.CNI_PATH ?? []].flat().flatMap((path) => path.split(':'));
  const cniPath = [...new Set(directories)].filter((directory) => directory !== '').join(':');
  return { containerId, host, lockFd: lock.fd, cniPath, timeoutSeconds: delegates.timeoutSeconds, netnsPath };
}
