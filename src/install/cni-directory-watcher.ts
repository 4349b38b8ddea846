import { watch, type FSWatcher } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { onHost, type NodePaths } from './paths';

/** For what the watch misses: a link's target, or a directory that is still to come. */
const RESYNC_PERIOD_MS = 5000;
/** Lets a writer finish, which may remove its file before it writes the new one. */
const DEBOUNCE_MS = 50;

/** Runs `sync` now, and again whenever the node's configs or plugins may have changed. */
export class CniDirectoryWatcher {
  #wake = new AbortController();

  constructor(
    private readonly paths: Pick<NodePaths, 'hostRoot' | 'cniConfDir' | 'cniBinDir'>,
    private readonly sync: (signal: AbortSignal) => Promise<void>,
  ) {}

  readonly wake = (): void => this.#wake.abort();

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', this.wake, { once: true });
    while (!signal.aborted) {
      this.#wake = new AbortController();
      // Anew each time, since a directory itself may have been replaced.
      const watchers = [this.paths.cniConfDir, this.paths.cniBinDir].map((path) => this.#watch(path));
      try {
        await this.sync(signal);
        await setTimeout(RESYNC_PERIOD_MS, undefined, { signal: this.#wake.signal }).catch(() =>
          setTimeout(DEBOUNCE_MS),
        );
      } finally {
        for (const watcher of watchers) watcher?.close();
      }
    }
  }

  #watch(directory: string): FSWatcher | undefined {
    // Our own temporary file would make a write that keeps failing a tight loop.
    const changed = (_event: string, name: string | null): void => {
      if (!name?.startsWith('.')) this.wake();
    };
    try {
      return watch(onHost(this.paths.hostRoot, directory), changed).on('error', this.wake);
    } catch {
      return undefined; // No directory yet, or no inotify instance left: the period serves.
    }
  }
}
