import type { Resource } from '../../kube/resources';
import type { Store } from '../../kube/store';
import type { Problem } from '../../model/problem';
import type { Context } from '../context';
import { type Findings, Warnings } from '../warning-events';

type Checked = Findings['object'] & { readonly keyProblems?: readonly Problem[] };

/** Reports the annotations and labels that have no effect, on the objects of one kind. */
export class KeysCheck<T extends Checked> {
  readonly #warnings: Warnings;

  constructor(
    context: Context,
    resource: Resource,
    private readonly store: Store<T>,
  ) {
    this.#warnings = new Warnings(context, `${resource.kind.toLowerCase()}-key-events`, resource);
    store.onChange((_before, after, key) => this.#check(key, after));
  }

  run(signal: AbortSignal): Promise<void> {
    for (const [key, object] of this.store.entries()) this.#check(key, object);
    return this.#warnings.run(signal);
  }

  #check(key: string, object: T | undefined): void {
    this.#warnings.set(key, object && { object, problems: object.keyProblems ?? [], suspicions: [] });
  }
}
