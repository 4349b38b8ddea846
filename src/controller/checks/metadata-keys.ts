import type { Resource } from '../../kube/resources';
import type { Store } from '../../kube/store';
import type { Problem } from '../../model/problem';
import type { ControllerContext } from '../context';
import { WarningEvents, type InvolvedObject } from '../warning-events';

type Checked = InvolvedObject & { readonly keyProblems?: readonly Problem[] };

/** Reports the annotations and labels that have no effect, on the objects of one kind. */
export class MetadataKeysCheck<T extends Checked> {
  readonly #warnings: WarningEvents;

  constructor(
    context: ControllerContext,
    resource: Resource,
    private readonly store: Store<T>,
  ) {
    this.#warnings = new WarningEvents(context, `${resource.kind.toLowerCase()}-key-events`, resource);
    store.onChange((_before, after, key) => this.#check(key, after));
  }

  run(signal: AbortSignal): Promise<void> {
    for (const [key, object] of this.store.entries()) this.#check(key, object);
    return this.#warnings.run(signal);
  }

  #check(key: string, object: T | undefined): void {
    this.#warnings.set(key, object, object?.keyProblems);
  }
}
