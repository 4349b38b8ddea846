import { isDeepStrictEqual } from 'node:util';

export type StoreEventHandler<T> = (before: T | undefined, after: T | undefined, key: string) => void;

const NONE: ReadonlySet<never> = new Set();

/** Values filed under any number of terms each. */
export class Index<T> {
  readonly #termsOf: (value: T) => readonly string[];
  readonly #values = new Map<string, Set<T>>();

  constructor(termsOf: (value: T) => readonly string[]) {
    this.#termsOf = termsOf;
  }

  /** A live view: copy it before an `await`. */
  get(term: string): ReadonlySet<T> {
    return this.#values.get(term) ?? NONE;
  }

  terms(): IterableIterator<string> {
    return this.#values.keys();
  }

  update(before: T | undefined, after: T | undefined): void {
    if (before !== undefined) {
      for (const term of this.#termsOf(before)) {
        const values = this.#values.get(term);
        if (values?.delete(before) && values.size === 0) this.#values.delete(term);
      }
    }
    if (after === undefined) return;
    for (const term of this.#termsOf(after)) {
      this.#values.set(term, (this.#values.get(term) ?? new Set<T>()).add(after));
    }
  }
}

/** What is kept of each object, by `keyOf`. A value keeps its identity until it changes. */
export class Store<T extends object> {
  readonly #entries = new Map<string, { readonly uid: string; readonly value: T }>();
  readonly #indexes: Index<T>[] = [];
  readonly #handlers: StoreEventHandler<T>[] = [];

  get size(): number {
    return this.#entries.size;
  }

  get(key: string): T | undefined {
    return this.#entries.get(key)?.value;
  }

  keys(): string[] {
    return [...this.#entries.keys()];
  }

  values(): T[] {
    return Array.from(this.#entries.values(), (entry) => entry.value);
  }

  entries(): [string, T][] {
    return Array.from(this.#entries, ([key, entry]) => [key, entry.value]);
  }

  /** An index that is up to date before any handler runs. */
  index(termsOf: (value: T) => readonly string[]): Index<T> {
    const index = new Index(termsOf);
    for (const value of this.values()) index.update(undefined, value);
    this.#indexes.push(index);
    return index;
  }

  /** A store of one part of each value, so that one watch serves readers that keep different things. Call it while empty. */
  select<Part extends object>(partOf: (value: T) => Part | undefined): Store<Part> {
    const parts = new Store<Part>();
    this.onChange((_before, after, key) => parts.put(key, this.uidOf(key) ?? '', after && partOf(after)));
    return parts;
  }

  /** Called at once for every later change to what is kept, the first list's included. */
  onChange(handler: StoreEventHandler<T>): void {
    this.#handlers.push(handler);
  }

  protected uidOf(key: string): string | undefined {
    return this.#entries.get(key)?.uid;
  }

  protected put(key: string, uid: string, after: T | undefined): void {
    const before = this.get(key);
    if (isDeepStrictEqual(before, after) && (!after || uid === this.uidOf(key))) return;
    if (after) this.#entries.set(key, { uid, value: after });
    else this.#entries.delete(key);
    for (const index of this.#indexes) index.update(before, after);
    for (const handler of this.#handlers) handler(before, after, key);
  }
}
