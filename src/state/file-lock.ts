import { closeSync, constants, fstatSync, rmSync } from 'node:fs';
import { tryFlock, unflock } from '../linux/flock';
import { openCreating } from './files';

const POLL_MS = 2;

/**
 * A held lock on a file: `layout.lock(containerId)` or `layout.agentLock`. The kernel releases it when
 * the last process that has `fd` dies, so a delegate that inherits it outlasts a killed plugin.
 */
export class FileLock {
  #released = false;
  #held = true;

  private constructor(
    private readonly path: string,
    readonly fd: number,
  ) {}

  static tryTake(path: string): FileLock | undefined {
    for (;;) {
      const fd = openCreating(path, constants.O_RDWR | constants.O_CREAT);
      let held = false;
      try {
        if (!tryFlock(fd)) return undefined;
        // The last holder may have removed the file after we opened it. Its successor is the lock now.
        held = fstatSync(fd).nlink > 0;
        if (held) return new FileLock(path, fd);
      } finally {
        if (!held) closeSync(fd);
      }
    }
  }

  /** Gives `undefined` if the lock is still taken at the deadline. */
  static take(path: string, timeoutMs: number): Promise<FileLock | undefined> {
    return keepTrying(() => FileLock.tryTake(path), timeoutMs);
  }

  get isHeld(): boolean {
    return this.#held;
  }

  /** Lets another take the lock, and keeps its file open. */
  lend(): void {
    this.#held = false;
    unflock(this.fd);
  }

  /** Waits to have a lent lock back. `removed`: all that it guarded has gone, and a new lock may have its path. */
  async reclaim(timeoutMs: number): Promise<'held' | 'busy' | 'removed'> {
    const back = await keepTrying(() => tryFlock(this.fd) || undefined, timeoutMs);
    if (fstatSync(this.fd).nlink === 0) return 'removed';
    this.#held = back === true;
    return this.#held ? 'held' : 'busy';
  }

  /** Also takes it from any daemon that a finished delegate left behind with our descriptor. */
  release(): void {
    if (this.#released) return;
    this.#released = true;
    this.#held = false;
    unflock(this.fd);
    closeSync(this.fd);
  }

  /** Releases the lock and removes its file: for when nothing is left that it guards. */
  remove(): void {
    if (this.#held) rmSync(this.path, { force: true });
    this.release();
  }
}

async function keepTrying<T>(attempt: () => T | undefined, timeoutMs: number): Promise<T | undefined> {
  for (let waitedMs = 0, pauseMs = POLL_MS; ; waitedMs += pauseMs, pauseMs = Math.min(pauseMs + 1, 25)) {
    const outcome = attempt();
    if (outcome !== undefined || waitedMs >= timeoutMs) return outcome;
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}
