import { closeSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { unlessAbsent } from '../../linux/optional-files';
import { describeError } from '../../model/errors';
import { FileLock } from '../../state/file-lock';
import type { UnusableFile } from '../../state/files';
import type { ContainerId } from '../../model/container-id';
import type { StoredRecord } from '../../state/record-format';
import {
  isMarkedForDeletion,
  readRecords,
  recordPath,
  releaseContainer,
  setAside,
  writeRecord,
} from '../../state/records';
import type { AgentContext } from '../context';

/** A DEL that we hear of this soon after restoring a record may have come just before that. */
const NOTIFICATION_MS = 1000;

interface Known {
  readonly record: StoredRecord;
  /** The file as it was read, on which a DEL leaves its mark. The host's record gets no DEL. */
  readonly fd: number | undefined;
  readonly path: string;
  readonly version: string | undefined;
  /** Which `records/` it was in. */
  readonly directory: string;
}

/** One container's record files. One that goes or is damaged, and not by a DEL, is written again from memory. */
export class RecordFiles {
  /** As last read, oldest first. */
  records: readonly StoredRecord[] = [];
  /** Why a lost record isn't on the disk again. */
  problem: string | undefined;
  /** The plugin's last call for the container since the last read. */
  lastCall: 'ADD' | 'DEL' | undefined;
  #known: readonly Known[] = [];
  /** A later release may mean something by its records that we would undo. */
  #areNewer = false;
  #restoredAtMs = -Infinity;

  constructor(
    private readonly context: Pick<AgentContext, 'layout' | 'log'>,
    private readonly containerId: ContainerId,
  ) {}

  /** Whether the files are as they were read. Needs no lock. */
  get areIntact(): boolean {
    const isIntact = ({ path, version }: Known): boolean =>
      version !== undefined && versionOf(path) === version;
    return this.problem === undefined && this.#known.every(isIntact);
  }

  /** Whether a DEL has begun since they were read. Needs no lock. */
  get areBeingDeleted(): boolean {
    return (
      this.#known.length > 0 && this.#known.every(({ fd }) => fd !== undefined && isMarkedForDeletion(fd))
    );
  }

  /** The caller holds the container's lock. */
  read(): readonly StoredRecord[] {
    const { records, unusable } = readRecords(this.context.layout, this.containerId);
    this.#areNewer = unusable.some(({ kind }) => kind === 'newer');
    const missing = this.#known.filter(
      ({ record }) => !records.some(({ ifname }) => ifname === record.ifname),
    );
    const lost = this.#areNewer
      ? []
      : missing.filter((known) => this.#isLost(known)).map(({ record }) => record);
    const isOwedDel = ({ phase, delegates }: StoredRecord): boolean =>
      phase === 'ready' &&
      delegates !== undefined &&
      performance.now() - this.#restoredAtMs < NOTIFICATION_MS;
    // A DEL that found no record leaves its work to garbage collection.
    const due =
      this.lastCall === 'DEL'
        ? [...lost, ...records.filter(isOwedDel)].flatMap((record) =>
            record.delegates ? { ...record, phase: 'deleting' as const } : [],
          )
        : lost;
    this.lastCall = undefined;
    if (!this.#areNewer) this.#restore(unusable, due);
    const kept = records.filter(({ ifname }) => !due.some((record) => record.ifname === ifname));
    const all = this.#areNewer ? [] : [...kept, ...due];
    this.#remember(all.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt)));
    return this.records;
  }

  /** Writes the records that `change` gives. Says whether it ran, which it doesn't while another has the lock. */
  amend(change: (records: readonly StoredRecord[]) => readonly StoredRecord[]): boolean {
    const { layout } = this.context;
    const lock = FileLock.tryTake(layout.lock(this.containerId));
    if (lock === undefined) return false;
    try {
      const records = this.read();
      // As on the disk, where a key without a value is left out.
      const next = this.#areNewer ? [] : (JSON.parse(JSON.stringify(change(records))) as StoredRecord[]);
      for (const record of next.filter((each) => !records.some((old) => isDeepStrictEqual(old, each)))) {
        writeRecord(layout, record);
        // The next DEL marks the new file.
        this.read();
      }
      return true;
    } finally {
      releaseContainer(layout, this.containerId, lock);
    }
  }

  /** The next agent won't have our memory, so this is the last chance for a lost record. */
  close(): void {
    try {
      if (!this.areIntact) this.amend(() => []);
    } catch (error) {
      this.context.log.warn(
        { container: this.containerId, error: describeError(error) },
        'a record stays lost',
      );
    }
    this.#remember([]);
  }

  #isLost({ record, fd, path, directory }: Known): boolean {
    if (fd !== undefined && isMarkedForDeletion(fd)) return false;
    const { layout } = this.context;
    // Removing that one container's directory is how an operator gives up on a DEL.
    const isGivenUp =
      record.phase === 'deleting' &&
      this.problem === undefined &&
      identityOf(layout.records) === directory &&
      identityOf(dirname(path)) === undefined;
    return !isGivenUp;
  }

  #restore(damaged: readonly UnusableFile[], lost: readonly StoredRecord[]): void {
    const { layout, log } = this.context;
    try {
      for (const file of damaged) log.warn(`${describeError(file)}; moved to ${setAside(layout, file)}`);
      for (const record of lost) {
        writeRecord(layout, record);
        this.#restoredAtMs = performance.now();
        log.warn({ container: this.containerId, pod: record.pod }, 'restored a lost record');
      }
      this.problem = undefined;
    } catch (error) {
      if (this.problem === undefined)
        log.warn({ container: this.containerId, error: describeError(error) }, "can't restore a record");
      this.problem = describeError(error);
    }
  }

  #remember(records: readonly StoredRecord[]): void {
    const { layout } = this.context;
    const before = this.#known;
    this.records = records;
    // An ADD that is under way writes its record again itself.
    this.#known = records
      .filter(({ phase }) => phase !== 'adding')
      .map((record) => {
        const path = recordPath(layout, record);
        const fd = record.origin === 'host' ? undefined : unlessAbsent(() => openSync(path, 'r'));
        return { record, fd, path, version: versionOf(path), directory: identityOf(layout.records) ?? '' };
      });
    for (const { fd } of before) if (fd !== undefined) closeSync(fd);
  }
}

/** Changes with any write to the file, and when another takes its place. */
function versionOf(path: string): string | undefined {
  try {
    const { ino, size, ctimeMs } = statSync(path);
    return `${ino} ${size} ${ctimeMs}`;
  } catch {
    return undefined; // The sync that follows reports the fault.
  }
}

function identityOf(path: string): string | undefined {
  const stats = unlessAbsent(() => statSync(path));
  return stats && `${stats.ino} ${stats.birthtimeMs}`;
}
