import { watch, type FSWatcher } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { onHost, type NodePaths } from './paths';

/** For what the watch misses: a link's target, the plugin directory, a directory that is still to come. */
const RESYNC_PERIOD_MS = 5000;
/** Lets a writer finish, which may remove its file before it writes the new one. */
const DEBOUNCE_MS = 50;

/** Runs `sync` now, and again whenever the node's CNI directory may have changed. */
export class CniDirectoryWatcher {
  #wake = new AbortController();

  constructor(
    private readonly paths: Pick<NodePaths, 'hostRoot' | 'cniConfDir'>,
    private readonly sync: (signal: AbortSignal) => Promise<void>,
  ) {}

  readonly wake = (): void => this.#wake.abort();

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', this.wake, { once: true });
    while (!signal.aborted) {
      this.#wake = new AbortController();
      // Anew each time, since the directory itself may have been replaced.
      const watcher = this.#watch();
      try {
        await this.sync(signal);
        await setTimeout(RESYNC_PERIOD_MS, undefined, { signal: this.#wake.signal }).catch(() =>
          setTimeout(DEBOUNCE_MS),
        );
      } finally {
        watcher?.close();
      }
    }
  }

  #watch(): FSWatcher | undefined {
    // Our own temporary file would make a write that keeps failing a tight loop.
    const changed = (_event: string, name: string | null): void => {
      if (!name?.startsWith('.')) this.wake();
    };
    try {
      return watch(onHost(this.paths.hostRoot, this.paths.cniConfDir), changed).on('error', this.wake);
    } catch {
      return undefined; // No directory yet, or no inotify instance left: the period serves.
    }
  }
}
