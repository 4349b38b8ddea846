import type { Informer } from '../../kube/informer';
import { keyOf } from '../../kube/objects';
import type { Resource } from '../../kube/resources';
import type { AnyCustom, Cached } from '../caches/custom-resources';
import type { Context } from '../context';
import { CustomWriter } from '../status-writer';
import { Warnings } from '../warning-events';
import { findingsOf } from '../problems';
import type { Verdict } from './plan';

/** Shows each round's outcome on the objects of one kind, as status and as Events. */
export class Verdicts<T extends AnyCustom> {
  readonly #writer: CustomWriter<T>;
  readonly #warnings: Warnings;

  constructor(context: Context, resource: Resource<T>, cache: Informer<Cached<T>, T>) {
    this.#writer = new CustomWriter(context.client, resource, cache);
    this.#warnings = new Warnings(context, `${resource.kind.toLowerCase()}-events`, resource);
    cache.onChange((_before, after, key) => {
      if (!after) this.#warnings.set(key, undefined);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#warnings.run(signal);
  }

  writes(verdicts: readonly Verdict<T>[], signal: AbortSignal): (() => Promise<void>)[] {
    return verdicts.map(({ object, update, fault }) => {
      this.#warnings.set(keyOf(object), findingsOf(object, [fault]));
      return () => this.#writer.update(object, update, signal);
    });
  }
}
