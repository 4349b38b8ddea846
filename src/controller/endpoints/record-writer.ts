import { isDeepStrictEqual } from 'node:util';
import type { AddressIndex } from '../../diagnosis/reported/address-index';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { configMapOf, dataOf, holdsRecords, recordsIn } from '../../model/api/reporter-records';
import { Label, SYSTEM_NAMESPACE } from '../../model/api/names';
import type { ControllerContext } from '../context';

/** Stores the index's records for the next leader. This one decides by its memory, and waits for no write. */
export class RecordWriter {
  readonly #stored;
  readonly #queue: WorkQueue;

  constructor(
    private readonly context: ControllerContext,
    private readonly index: AddressIndex,
  ) {
    this.#queue = new WorkQueue(context, { name: 'address-records', concurrency: 4 });
    this.#stored = context.caches.watch({
      resource: Resources.configMaps,
      namespace: SYSTEM_NAMESPACE,
      labelSelector: Label.AddressRecords,
      trim: ({ metadata: { name }, data = {} }) => (holdsRecords(name) ? { name, data } : undefined),
    });
    // Restores one that is edited or deleted.
    this.#stored.onChange((before, after) => this.#queue.add((after ?? before)?.name ?? ''));
  }

  /** Replaces the index's records with those that the last leader left. */
  async load(signal: AbortSignal): Promise<void> {
    await this.#stored.catchUp(signal);
    for (const [uid] of this.index.records()) this.index.setRecord(uid, undefined);
    for (const { data } of this.#stored.values())
      for (const [uid, record] of recordsIn(data)) this.index.setRecord(uid, record);
  }

  mark(uid: string): void {
    this.#queue.add(configMapOf(uid));
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((name) => this.#write(name, signal), signal);
  }

  async #write(name: string, signal: AbortSignal): Promise<void> {
    const metadata = { namespace: SYSTEM_NAMESPACE, name, labels: { [Label.AddressRecords]: 'true' } };
    const data = dataOf(this.index.records().filter(([uid]) => configMapOf(uid) === name));
    const stored = this.#stored.get(keyOf(metadata))?.data ?? {};
    if (isDeepStrictEqual(stored, data)) return;
    this.#stored.wrote(await this.context.client.apply(Resources.configMaps, { metadata, data }, signal));
  }
}
