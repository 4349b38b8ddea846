/** The start and the end of every ADD, whoever attaches. */
import { realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { CniCode, CniError, step } from '../attach/cni-error';
import { Netns } from '../linux/netns';
import { describeError } from '../model/errors';
import { quote } from '../model/problem';
import { withIdentity } from '../proxy/links/identity';
import { readLinks } from '../proxy/links/topology';
import type { StoredRecord } from '../state/record-format';
import { readRecords, writeRecord } from '../state/records';
import { Snapshot } from '../state/snapshot';
import { type Container, usableRecords } from './container-lock';
import { mountViewOf, presenceOf } from './netns-presence';
import { tearDown } from './tear-down';

/** An agent holds a lock for milliseconds, or with iptables for a second or two. */
const RECLAIM_MS = 5000;

export type RecordDraft = Omit<StoredRecord, 'containerId' | 'phase' | 'createdAt' | 'netns' | 'vantage'>;

export interface NewSandbox {
  readonly netnsPath: string;
  readonly draft: RecordDraft;
  /** Asks the agent to program the pod, and says whether it has. */
  readonly askAgent: (record: StoredRecord) => boolean;
}

/** An ADD under way. */
export interface SetUpSteps {
  readonly netns: Netns;
  /** Changes the record that will be stored, or that a failure will be undone from. */
  readonly amend: (changes: Partial<StoredRecord>) => void;
  /** Stores the record as it is so far. */
  readonly save: () => void;
}

/** Records the intent, lets `work` make the links, and installs the Services. A failure undoes it all. */
export async function setUp<T>(
  container: Container,
  { netnsPath, draft, askAgent }: NewSandbox,
  work: (steps: SetUpSteps) => Promise<T>,
): Promise<T> {
  const netns = openPodNetns(netnsPath);
  try {
    // An absolute link such as /var/run would lead the agent out of the host's root and into its own.
    const path = join(realpathSync.native(dirname(netnsPath)), basename(netnsPath));
    let record: StoredRecord = {
      containerId: container.containerId,
      phase: 'adding',
      createdAt: new Date().toISOString(),
      netns: { path, ...netns.identity() },
      vantage: mountViewOf(path),
      ...draft,
    };
    const amend = (changes: Partial<StoredRecord>): void => void (record = { ...record, ...changes });
    const save = (): void =>
      step(CniCode.IoFailure, 'record the pod', () => writeRecord(container.layout, record));
    await clearPredecessors(container, record, netnsPath);
    save();
    try {
      const outcome = await work({ netns, amend, save });
      const kernel = readLinks(netns);
      const links = record.links?.map((link) => withIdentity(link, kernel));
      amend({ phase: 'ready', links, observedLinks: record.origin === 'observed' ? links : undefined });
      save();
      await installServices(container, netns, record, askAgent).catch((cause: unknown) => {
        if (cause instanceof CniError) throw cause;
        throw new CniError(CniCode.ProgrammingFailed, "install the pod's Services", { cause });
      });
      return outcome;
    } catch (error) {
      // The DEL that follows a failed ADD undoes it then.
      if (!container.lock.isHeld) throw error;
      const left = await tearDown(container, record, netnsPath).catch((cause: unknown) => [
        describeError(cause),
      ]);
      for (const problem of left) container.warn(`undo the failed ADD: ${problem}`);
      throw error;
    }
  } finally {
    await netns.close();
  }
}

/** Through the agent if it answers, which is quicker. Otherwise from the snapshot. */
async function installServices(
  { layout, containerId, lock }: Container,
  netns: Netns,
  added: StoredRecord,
  askAgent: NewSandbox['askAgent'],
): Promise<void> {
  const { ifname, createdAt } = added;
  lock.lend();
  if (askAgent(added)) return;
  // An agent that froze with the lock mustn't fail the pod, so we go on without it. Each apply is atomic.
  // If the agent wakes and overwrites these rules, its next audit restores them.
  const reclaimed = await lock.reclaim(RECLAIM_MS);
  // Another call for this container may have had the lock too.
  const { records } = readRecords(layout, containerId);
  const ours = records.find((record) => record.ifname === ifname && record.createdAt === createdAt);
  if (reclaimed === 'removed' || ours?.phase !== 'ready') throw new Error('the pod was deleted meanwhile');
  const { programFromSnapshot, requireKnownPod } = await import('./program-from-snapshot');
  // A call is too short for the optimising compiler to pay off: without it, an ADD with 1,000 Services takes 9 MiB and
  // 110 ms of processor time less. After the import, as V8 rejects a code cache that was made under other flags.
  (await import('node:v8')).setFlagsFromString('--no-opt');
  const snapshot = new Snapshot(layout);
  requireKnownPod(netns, records, snapshot);
  await programFromSnapshot(netns, lock, records, snapshot);
}

function openPodNetns(path: string): Netns {
  return step(CniCode.InvalidEnvironment, `open CNI_NETNS ${quote(path)}`, () => {
    const netns = Netns.open(path);
    if (netns === undefined) throw new Error('there is no network namespace at that path');
    if (netns.isOwn) throw new Error("it is the host's own namespace");
    netns.identity(); // Fails for a namespace of another kind.
    return netns;
  });
}

/** Undoes an earlier ADD of this interface, and any of a dead sandbox with this ID. */
async function clearPredecessors(container: Container, next: StoredRecord, netnsPath: string): Promise<void> {
  for (const record of usableRecords(container)) {
    const alive = (await presenceOf(record)) === 'live';
    if (alive && record.netns.inode !== next.netns.inode) {
      const message = `CNI_CONTAINERID ${record.containerId} is in use by the sandbox at ${record.netns.path}`;
      throw new CniError(CniCode.InvalidEnvironment, message);
    }
    if (alive && record.ifname !== next.ifname) continue;
    // IPAM knows only the container ID, so a DEL replayed later would free the new sandbox's addresses.
    const left = await tearDown(container, record, netnsPath);
    if (left.length > 0) {
      throw new CniError(CniCode.DelegateFailed, `undo an earlier ADD of this container: ${left.join('; ')}`);
    }
  }
}
