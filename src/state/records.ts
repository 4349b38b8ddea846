/** The records on disk: `records/<container ID>/<interface>.json`. A writer holds the container's lock. */
import { chmodSync, fstatSync, mkdirSync, renameSync, rmdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { namesIn, unlessAbsent } from '../linux/optional-files';
import type { FileLock } from './file-lock';
import { readVersioned, UNFINISHED_SUFFIX, UnusableFile, writeVersioned } from './files';
import type { StateLayout } from './layout';
import { type ContainerId, isContainerId } from '../model/container-id';
import { isStoredRecord, type StoredRecord } from './record-format';

/** The sticky bit, which means nothing else on a file. */
const S_ISVTX = 0o1000;

export interface ContainerRecords {
  /** Oldest first. */
  readonly records: StoredRecord[];
  readonly unusable: UnusableFile[];
}

type RecordKey = Pick<StoredRecord, 'containerId' | 'ifname'>;

export function recordPath(layout: StateLayout, { containerId, ifname }: RecordKey): string {
  return join(layout.records, containerId, `${ifname}.json`);
}

/** Every container that has a record, or a file that a killed plugin left. */
export function listContainers(layout: StateLayout): ContainerId[] {
  return [...new Set([...namesIn(layout.records), ...namesIn(layout.locks)])].filter(isContainerId).sort();
}

/** Needs no lock, though without it the answer may already be old. */
export function readRecords(layout: StateLayout, containerId: ContainerId): ContainerRecords {
  const directory = join(layout.records, containerId);
  const found: ContainerRecords = { records: [], unusable: [] };
  for (const name of namesIn(directory).filter((file) => file.endsWith('.json'))) {
    const path = join(directory, name);
    const belongsHere = (content: unknown): content is StoredRecord =>
      isStoredRecord(content) && recordPath(layout, content) === path;
    try {
      const record = readVersioned(path, belongsHere);
      if (record !== undefined) found.records.push(record);
    } catch (error) {
      if (!(error instanceof UnusableFile)) throw error;
      found.unusable.push(error);
    }
  }
  found.records.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
  return found;
}

export function readAllRecords(layout: StateLayout): ContainerRecords {
  const all = listContainers(layout).map((containerId) => readRecords(layout, containerId));
  return {
    records: all.flatMap(({ records }) => records),
    unusable: all.flatMap(({ unusable }) => unusable),
  };
}

export function writeRecord(layout: StateLayout, record: StoredRecord): void {
  // IPAM's leases outlive a power cut, so the way to release them must too.
  writeVersioned(recordPath(layout, record), record, { durable: record.delegates !== undefined });
}

/**
 * The first step of undoing an ADD. An agent that has the file open can then tell that it was deleted and not lost,
 * whatever else it misses. A mode needs no room on the disk, and leaves the record readable.
 */
export function markForDeletion(layout: StateLayout, key: RecordKey): void {
  unlessAbsent(() => chmodSync(recordPath(layout, key), S_ISVTX | 0o600));
}

export function isMarkedForDeletion(fd: number): boolean {
  return (fstatSync(fd).mode & S_ISVTX) !== 0;
}

export function removeRecord(layout: StateLayout, key: RecordKey): void {
  rmSync(recordPath(layout, key), { force: true });
}

/** Moves a damaged record out of the way, for a person to read, and returns its new path. */
export function setAside(layout: StateLayout, { path }: UnusableFile): string {
  const destination = join(layout.damaged, `${basename(dirname(path))}.${Date.now()}.${basename(path)}`);
  mkdirSync(layout.damaged, { recursive: true, mode: 0o700 });
  renameSync(path, destination);
  return destination;
}

/** Releases a container's lock. If it has no record left, its directory and the lock's file go too. */
export function releaseContainer(layout: StateLayout, containerId: ContainerId, lock: FileLock): void {
  try {
    if (!lock.isHeld) return;
    const directory = join(layout.records, containerId);
    const names = namesIn(directory);
    const unfinished = names.filter((name) => name.endsWith(UNFINISHED_SUFFIX));
    for (const name of unfinished) rmSync(join(directory, name), { force: true });
    if (names.length > unfinished.length) return;
    unlessAbsent(() => rmdirSync(directory));
    lock.remove();
  } finally {
    lock.release();
  }
}
