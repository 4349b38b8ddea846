import type { SliceInfo } from '../diagnosis/objects/slice';
import type { Daemon } from '../kube/daemon';
import { runTogether, untilAborted } from '../kube/loops';
import { keyOf } from '../kube/objects';
import type { Index, Store } from '../kube/store';
import { WorkQueue } from '../kube/work-queue';
import { LEGACY_SLICE_MANAGER } from '../model/api/names';
import type { Problem } from '../model/problem';
import { MultusServiceLease } from './slices-lease';

/** What the controller provides. A key is a Service's `namespace/name`. */
export interface SliceMigrationOptions {
  readonly slices: Store<SliceInfo>;
  readonly slicesByService: Index<SliceInfo>;
  readonly deleteSlices: (slices: readonly SliceInfo[], signal: AbortSignal) => Promise<void>;
  /** Replaces the Service's warning. */
  readonly warn: (key: string, problem: Problem | undefined) => void;
}

/**
 * Deletes multus-service's slices, once ours replace them and its controller can't put them back. While the
 * controller's cache has no such slice, this makes no request and keeps no watch or timer.
 */
export class SliceMigration {
  readonly #queue: WorkQueue;
  readonly #lease: MultusServiceLease;
  readonly #oldSlices: Index<SliceInfo>;
  #onOldSlicesChange = (): void => undefined;

  constructor(
    daemon: Daemon,
    private readonly options: SliceMigrationOptions,
  ) {
    this.#queue = new WorkQueue(daemon, { name: 'migration', concurrency: 2 });
    this.#lease = new MultusServiceLease(daemon, () => {
      for (const key of this.#oldSlices.terms()) this.#queue.add(key);
    });
    this.#oldSlices = options.slices.index((slice) => (isOld(slice) ? serviceKeysOf(slice) : []));
    options.slices.onChange((before, after) => {
      for (const slice of [before, after].filter((each) => each !== undefined)) {
        for (const key of serviceKeysOf(slice))
          if (isOld(slice) || this.#oldSlices.get(key).size > 0) this.#queue.add(key);
        if (isOld(slice)) this.#onOldSlicesChange();
      }
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [
      (term) => this.#queue.run((key) => this.#reconcile(key, term), term),
      (term) => this.#watchLeaseWhileNeeded(term),
    ]);
  }

  #hasOldSlices(): boolean {
    return this.#oldSlices.terms().next().done !== true;
  }

  async #watchLeaseWhileNeeded(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (!this.#hasOldSlices()) {
        await untilAborted(signal, new Promise<void>((resolve) => (this.#onOldSlicesChange = resolve)));
        continue;
      }
      const finished = new AbortController();
      this.#onOldSlicesChange = () => {
        if (!this.#hasOldSlices()) finished.abort();
      };
      await this.#lease.watch(AbortSignal.any([signal, finished.signal]));
    }
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const { slicesByService, deleteSlices, warn } = this.options;
    const old = [...this.#oldSlices.get(key)];
    warn(key, old.length > 0 ? this.#lease.problem : undefined);
    const { remainingMs } = this.#lease;
    // The first reading of the Lease queues the key again.
    if (old.length === 0 || remainingMs === Infinity) return;
    if (remainingMs > 0) this.#queue.addAfter(key, Math.ceil(remainingMs));
    else if ([...slicesByService.get(key)].some((slice) => slice.ours)) await deleteSlices(old, signal);
  }
}

function isOld({ manager }: SliceInfo): boolean {
  return manager === LEGACY_SLICE_MANAGER;
}

function serviceKeysOf({ namespace, serviceName: name }: SliceInfo): string[] {
  return name ? [keyOf({ namespace, name })] : [];
}
