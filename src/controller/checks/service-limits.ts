import { runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { LimitTracker } from '../../model/service/limit-tracker';
import type { ControllerContext } from '../context';
import { WarningEvents } from '../warning-events';
import { measureService } from '../../diagnosis/service-size';

const ROUND = 'round';
/** In a namespace that is full, a round looks at all its Services. */
const DEBOUNCE_MS = 100;

/** Tells the owner of a Service that the agents refuse for its size. */
export class ServiceLimitsCheck {
  readonly #queue: WorkQueue;
  readonly #warnings: WarningEvents;
  #tracker = new LimitTracker();
  /** Absent on a standby. */
  #changed: Set<string> | undefined;

  constructor(private readonly context: ControllerContext) {
    const { services, slices } = context.caches;
    this.#queue = new WorkQueue(context, { name: 'limits', concurrency: 1 });
    this.#warnings = new WarningEvents(context, 'limit-events', Resources.services);
    services.onChange((_before, _after, key) => this.#mark(key));
    slices.onChange((before, after) => {
      for (const slice of [before, after]) {
        if (!slice?.serviceName || slice.backends === undefined) continue;
        const key = keyOf({ namespace: slice.namespace, name: slice.serviceName });
        if (services.get(key)) this.#mark(key);
      }
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#tracker = new LimitTracker();
    this.#changed = new Set(this.context.caches.services.keys());
    this.#queue.add(ROUND);
    await runTogether(signal, [
      (term) => this.#queue.run(() => this.#round(), term),
      (term) => this.#warnings.run(term),
    ]);
    this.#changed = undefined;
  }

  #mark(key: string): void {
    this.#changed?.add(key);
    this.#queue.addAfter(ROUND, DEBOUNCE_MS);
  }

  #round(): void {
    const { services, slicesByService } = this.context.caches;
    const changed = [...(this.#changed ?? [])];
    this.#changed?.clear();
    for (const key of changed) {
      const [namespace = '', name = ''] = key.split('/');
      const service = services.get(key);
      this.#tracker.set(namespace, name, service && measureService(service, slicesByService.get(key)));
    }
    for (const key of new Set([...changed, ...this.#tracker.settle()])) {
      const object = services.get(key);
      const refusal = object && this.#tracker.refusalOf(object.namespace, object.name);
      this.#warnings.set(key, object, [refusal]);
    }
  }
}
