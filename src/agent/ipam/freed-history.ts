import { WorkQueue } from '../../kube/work-queue';
import { type NamedAddress, parsePodAddressName } from '../../model/api/pod-address';
import { describeError } from '../../model/errors';
import { isString } from '../../model/typed-json';
import { readVersioned, writeVersioned } from '../../state/files';
import { listOf, shape } from '../../state/shapes';
import type { AgentContext } from '../context';

const MAX_ADDRESSES = 4096;
const SAVE_INTERVAL_MS = 10_000;
const isSaved = shape<{ names: string[] }>({ names: listOf(isString) });

/** The addresses that were last freed anywhere in the cluster, so that a restarted agent still gives them last. */
export class FreedHistory {
  readonly #names = new Set<string>();
  readonly #saves: WorkQueue;
  #savedAtMs = -Infinity;
  #hasChanged = false;

  constructor(private readonly context: AgentContext) {
    this.#saves = new WorkQueue(context, { name: 'freed-addresses', concurrency: 1 });
    try {
      for (const name of readVersioned(context.layout.freedAddresses, isSaved)?.names ?? [])
        this.#names.add(name);
    } catch (error) {
      context.log.warn({ error: describeError(error) }, 'forgot which addresses were freed last');
    }
    context.caches.podAddresses.onChange((_before, after, name) => {
      this.#names.delete(name);
      if (after) return;
      this.#names.add(name);
      if (this.#names.size > MAX_ADDRESSES) this.#names.delete(this.#names.values().next().value as string);
      this.#hasChanged = true;
      this.#saves.addAfter('all', Math.max(0, this.#savedAtMs + SAVE_INTERVAL_MS - performance.now()));
    });
  }

  /** Oldest first. */
  addresses(): NamedAddress[] {
    return [...this.#names].flatMap((name) => parsePodAddressName(name) ?? []);
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#saves.run(() => this.#save(), signal);
    this.#save();
  }

  /** Only the order of later addresses depends on it, so a failure is no reason to try again. */
  #save(): void {
    if (!this.#hasChanged) return;
    this.#hasChanged = false;
    this.#savedAtMs = performance.now();
    try {
      writeVersioned(this.context.layout.freedAddresses, { names: [...this.#names] });
    } catch (error) {
      this.context.log.warn({ error: describeError(error) }, "can't save which addresses were freed last");
    }
  }
}
