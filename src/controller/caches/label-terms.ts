/** Filing pods and selectors in indexes, so that each finds the other without a look at the rest. */
import type { Index } from '../../kube/store';
import type { Labels, Selector } from '../../model/selector';

/** A pod is filed under its scope, such as its namespace, and under each label in that scope. */
export function termsOf(scope: string, labels: Labels): string[] {
  return [scope, ...Object.entries(labels).map(([key, value]) => `${scope} ${key}=${value}`)];
}

/** Terms of which every selected pod has exactly one: the values of one requirement, or failing that the scope. */
export function rarestTerms<T>(scope: string, selector: Selector, index: Index<T>): readonly string[] {
  const size = (terms: string[]): number => terms.reduce((sum, term) => sum + index.get(term).size, 0);
  const choices = selector
    .filter(({ operator }) => operator === 'In')
    .map(({ key, values }) => [...new Set(values)].map((value) => `${scope} ${key}=${value}`));
  return choices.sort((a, b) => size(a) - size(b))[0] ?? [scope];
}

export function lookUp<T>(index: Index<T>, terms: readonly string[]): T[] {
  return ([] as T[]).concat(...terms.map((term) => [...index.get(term)]));
}
