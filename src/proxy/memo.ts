/** Remembers results for as long as the immutable object that they were computed from lives. */
export class Memo<Source extends object, Result> {
  readonly #results = new WeakMap<Source, Map<string | number, Result>>();

  get(source: Source, variant: string | number, compute: () => Result): Result {
    let variants = this.#results.get(source);
    if (variants === undefined) this.#results.set(source, (variants = new Map<string | number, Result>()));
    let result = variants.get(variant);
    if (result === undefined) variants.set(variant, (result = compute()));
    return result;
  }

  find(source: Source, variant: string | number): Result | undefined {
    return this.#results.get(source)?.get(variant);
  }
}
