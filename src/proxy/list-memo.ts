import { Memo } from './memo';

/** With more of a list replaced, starting afresh is as quick. */
const MAX_REPLACED_SHARE = 1 / 4;

export type Replacement<Item> = readonly [before: Item, after: Item];

/**
 * A `Memo` for a network's Services or VIPs. A change of backends gives a new list that is the last one with a few items
 * replaced, and its result can then be made from the last one's.
 */
export class ListMemo<Item extends object, Result> {
  readonly #results = new Memo<readonly Item[], Result>();
  /** By the lists' first item, which tells one network's from another's. */
  readonly #latest = new WeakMap<Item, Map<string | number, WeakRef<readonly Item[]>>>();

  /** `patch` must give what `compute` would, or else `undefined`. */
  get(
    list: readonly Item[],
    variant: string | number,
    compute: () => Result,
    patch: (earlier: Result, replacements: readonly Replacement<Item>[]) => Result | undefined,
  ): Result {
    return this.#results.get(list, variant, () => {
      const last = this.#replaceLatest(list, variant);
      const earlier = last && this.#results.find(last, variant);
      const replacements = last && replacementsIn(last, list);
      return (earlier !== undefined && replacements ? patch(earlier, replacements) : undefined) ?? compute();
    });
  }

  #replaceLatest(list: readonly Item[], variant: string | number): readonly Item[] | undefined {
    const [first] = list;
    if (first === undefined) return undefined;
    const byVariant = this.#latest.get(first) ?? new Map<string | number, WeakRef<readonly Item[]>>();
    this.#latest.set(first, byVariant);
    // Variants come and go with namespaces.
    if (!byVariant.has(variant))
      for (const [other, latest] of byVariant) if (!latest.deref()) byVariant.delete(other);
    const last = byVariant.get(variant)?.deref();
    byVariant.set(variant, new WeakRef(list));
    return last;
  }
}

function replacementsIn<Item>(last: readonly Item[], list: readonly Item[]): Replacement<Item>[] | undefined {
  if (last.length !== list.length) return undefined;
  const replacements: Replacement<Item>[] = [];
  for (let index = 0; index < list.length; index++) {
    const before = last[index] as Item;
    const after = list[index] as Item;
    if (before !== after && replacements.push([before, after]) > list.length * MAX_REPLACED_SHARE)
      return undefined;
  }
  return replacements;
}
