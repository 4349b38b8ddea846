import type { Informer } from '../../kube/informer';
import { keyOf } from '../../kube/objects';
import type { Resource } from '../../kube/resources';
import type { CustomResource, Cached } from '../caches/custom-resources';
import type { ControllerContext } from '../context';
import { StatusWriter } from '../status-writer';
import { WarningEvents } from '../warning-events';
import type { PlannedStatus } from './plan';

/** Shows each round's outcome on the objects of one kind, as status and as Events. */
export class StatusReporter<T extends CustomResource> {
  readonly #writer: StatusWriter<T>;
  readonly #warnings: WarningEvents;

  constructor(context: ControllerContext, resource: Resource<T>, cache: Informer<Cached<T>, T>) {
    this.#writer = new StatusWriter(context.client, resource, cache);
    this.#warnings = new WarningEvents(context, `${resource.kind.toLowerCase()}-events`, resource);
    cache.onChange((_before, after, key) => {
      if (!after) this.#warnings.set(key, undefined);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#warnings.run(signal);
  }

  writes(statuses: readonly PlannedStatus<T>[], signal: AbortSignal): (() => Promise<void>)[] {
    return statuses.map(({ object, update, problem }) => {
      this.#warnings.set(keyOf(object), object, [problem]);
      return () => this.#writer.update(object, update, signal);
    });
  }
}
