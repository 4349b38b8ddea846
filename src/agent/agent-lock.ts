import { chmodSync, fstatSync, mkdirSync } from 'node:fs';
import { pause, runTogether } from '../kube/loops';
import { describeError } from '../model/errors';
import { FileLock } from '../state/file-lock';
import type { StateLayout } from '../state/layout';
import { removeObstacles } from '../state/wrong-type-files';
import type { Logger } from '../telemetry/log';
import type { LeaseWriter } from './lease';
import { restoreWhenLost } from './restore-when-lost';

/** Long enough for `byway cleanup --all` to finish, or for the agent before us to stop. */
const LOCK_WAIT_MS = 15_000;
/** Longer than `byway doctor` holds the lock to see whether it is free. */
const RETAKE_WAIT_MS = 1000;
const OBSTACLE_CHECK_MS = 500;

/** The agent's hold on the state directory, which outlasts the removal of the lock's file or of the directory. */
export class AgentLock {
  private constructor(
    private readonly layout: StateLayout,
    private lock: FileLock,
  ) {}

  static async take(layout: StateLayout, log: Logger): Promise<AgentLock> {
    clearTheWay(layout, log);
    const lock = await FileLock.take(layout.agentLock, LOCK_WAIT_MS);
    if (lock === undefined) throw inUse(layout);
    return new AgentLock(layout, lock);
  }

  /** Fails if the file was removed and another agent has made the next. */
  keep(log: Logger, leaseWriter: LeaseWriter, signal: AbortSignal): Promise<void> {
    const { layout } = this;
    const restore = async (): Promise<void> => {
      let lock: FileLock | undefined;
      try {
        mkdirSync(layout.root, { recursive: true, mode: 0o700 });
        chmodSync(layout.root, 0o700);
        lock = await FileLock.take(layout.agentLock, RETAKE_WAIT_MS);
      } catch (error) {
        leaseWriter.setProblem('agent-lock', `it has lost its state directory: ${describeError(error)}`);
        return;
      }
      if (lock === undefined) throw inUse(layout);
      this.lock.release();
      this.lock = lock;
      log.warn("restored the agent's lock, which was removed");
    };
    // It may also come back by itself, as when something that was mounted over it goes.
    const onFound = (): void => leaseWriter.setProblem('agent-lock', undefined);
    const keepClear = async (running: AbortSignal): Promise<void> => {
      while (!running.aborted) {
        clearTheWay(layout, log);
        await pause(OBSTACLE_CHECK_MS, running);
      }
    };
    return runTogether(signal, [
      (running) =>
        restoreWhenLost(layout.agentLock, () => fstatSync(this.lock.fd), restore, running, onFound),
      keepClear,
    ]);
  }

  release(): void {
    this.lock.release();
  }
}

function clearTheWay(layout: StateLayout, log: Logger): void {
  try {
    for (const path of removeObstacles(layout))
      log.warn({ path }, 'removed what was in the way of a state file');
  } catch (error) {
    // Whatever then fails to write there reports it.
    log.debug({ error: describeError(error) }, "can't clear the state directory");
  }
}

function inUse({ root }: StateLayout): Error {
  return new Error(`another agent is using ${root}`);
}
