import type { Index, Store } from '../../kube/store';
import { matches, type Selector } from '../../model/selector';
import type { CachedPod } from '../caches/pods';
import type { CachedService } from '../caches/services';

/**
 * Which pods a Service selects and the reverse, without a look at the others. A pod is filed under its
 * namespace and each label; a Service under the values of one requirement, or failing that its namespace.
 */
export class Selection {
  readonly #pods: Index<CachedPod>;
  readonly #services: Index<CachedService>;
  readonly #filedUnder = new WeakMap<CachedService, readonly string[]>();

  /** The stores must still be empty. */
  constructor(pods: Store<CachedPod>, services: Store<CachedService>) {
    this.#pods = pods.index(termsOfPod);
    this.#services = services.index((service) => {
      // The emptiest place, or Services that share a label such as `app` would all be filed together.
      const terms = this.#filedUnder.get(service) ?? rarestTerms(service, this.#services);
      this.#filedUnder.set(service, terms);
      return terms;
    });
  }

  podsOf(service: CachedService): CachedPod[] {
    return lookUp(this.#pods, rarestTerms(service, this.#pods)).filter((pod) => selects(service, pod));
  }

  servicesOf(pod: CachedPod): CachedService[] {
    return lookUp(this.#services, termsOfPod(pod)).filter((service) => selects(service, pod));
  }
}

/** An unreadable selector may have meant any pod of the namespace. */
function selectorOf({ intent }: CachedService): Selector | undefined {
  if (!intent.served || intent.backends.from === 'slices') return undefined;
  return intent.backends.from === 'unreadable-annotation' ? [] : intent.backends.selector;
}

function selects(service: CachedService, pod: CachedPod): boolean {
  const selector = selectorOf(service);
  return selector !== undefined && matches(selector, pod.labels);
}

function termsOfPod({ namespace, labels }: CachedPod): string[] {
  return [namespace, ...Object.entries(labels).map(([key, value]) => `${namespace} ${key}=${value}`)];
}

/** Terms of which every selected pod has exactly one. */
function rarestTerms<T>(service: CachedService, index: Index<T>): readonly string[] {
  const selector = selectorOf(service);
  if (!selector) return [];
  const size = (terms: string[]): number => terms.reduce((sum, term) => sum + index.get(term).size, 0);
  const choices = selector
    .filter(({ operator }) => operator === 'In')
    .map(({ key, values }) => [...new Set(values)].map((value) => `${service.namespace} ${key}=${value}`));
  return choices.sort((a, b) => size(a) - size(b))[0] ?? [service.namespace];
}

function lookUp<T>(index: Index<T>, terms: readonly string[]): T[] {
  return ([] as T[]).concat(...terms.map((term) => [...index.get(term)]));
}
