import { LEGACY_SLICE_MANAGER } from '../../model/api/names';
import { runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { describeProblem } from '../../model/problem';
import type { ControllerContext } from '../context';
import { WarningEvents } from '../warning-events';
import type { SliceWriter } from './slice-writer';

const OLD_LEASE = { namespace: 'kube-system', name: 'multus-service-controller' };
const DEFAULT_LEASE_SECONDS = 15;

const STILL_RUNNING = {
  reason: 'MultusServiceRunning',
  cause: `multus-service's controller still renews the Lease ${keyOf(OLD_LEASE)}, so its EndpointSlices stay`,
  cure: 'Delete its Deployment, and Byway then removes them',
};

/** Deletes multus-service's slices, once ours stand in for them and its controller can't put them back. */
export class Migration {
  readonly #context: ControllerContext;
  readonly #writer: SliceWriter;
  readonly #queue: WorkQueue;
  readonly #warnings: WarningEvents;
  /** On our own clock. Only a renewal that we saw proves that it runs: a Lease outlives its holder. */
  #old = { liveUntilMs: 0, seenRenewing: false };

  constructor(context: ControllerContext, writer: SliceWriter) {
    this.#context = context;
    this.#writer = writer;
    this.#queue = new WorkQueue(context, { name: 'migration', concurrency: 2 });
    this.#warnings = new WarningEvents(context, 'migration-events', Resources.services);
    const { caches } = context;
    const oldSlices = caches.slices.index(({ namespace, serviceName: name, manager }) =>
      name && manager === LEGACY_SLICE_MANAGER ? [keyOf({ namespace, name })] : [],
    );
    caches.slices.onChange((before, after) => {
      const slice = after ?? before;
      const key = keyOf({ namespace: slice?.namespace, name: slice?.serviceName ?? '' });
      if (slice?.manager === LEGACY_SLICE_MANAGER || oldSlices.get(key).size > 0) this.#queue.add(key);
    });
    caches
      .watch({
        resource: Resources.leases,
        namespace: OLD_LEASE.namespace,
        fieldSelector: `metadata.name=${OLD_LEASE.name}`,
        trim: ({ spec }) => (spec?.holderIdentity ? spec : undefined),
      })
      .onChange((before, after) => {
        const seenRenewing = before !== undefined && after !== undefined;
        const durationMs = after ? (after.leaseDurationSeconds ?? DEFAULT_LEASE_SECONDS) * 1000 : 0;
        if (seenRenewing && !this.#old.seenRenewing) context.log.warn(describeProblem(STILL_RUNNING));
        this.#old = { liveUntilMs: performance.now() + durationMs, seenRenewing };
        for (const key of oldSlices.terms()) this.#queue.add(key);
      });
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [
      (term) => this.#queue.run((key) => this.#reconcile(key, term), term),
      (term) => this.#warnings.run(term),
    ]);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const { caches } = this.#context;
    const slices = [...caches.slicesByService.get(key)];
    const old = slices.filter((slice) => slice.manager === LEGACY_SLICE_MANAGER);
    const object = caches.services.get(key);
    const liveForMs = old.length > 0 ? this.#old.liveUntilMs - performance.now() : 0;
    const problems = liveForMs > 0 && this.#old.seenRenewing ? [STILL_RUNNING] : [];
    this.#warnings.set(key, object, problems);
    if (liveForMs > 0) this.#queue.addAfter(key, Math.ceil(liveForMs));
    else if (slices.some((slice) => slice.ours)) await this.#writer.remove(old, signal);
  }
}
