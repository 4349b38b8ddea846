import type { Index, Store } from '../../kube/store';
import type { PodInfo } from '../../diagnosis/objects/pod';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { selectorOf, selects } from '../../diagnosis/pod-selection';

/**
 * Which pods a Service selects and the reverse, without a look at the others. A pod is filed under its
 * namespace and each label; a Service under the values of one requirement, or failing that its namespace.
 */
export class SelectorIndex {
  readonly #pods: Index<PodInfo>;
  readonly #services: Index<ServiceInfo>;
  readonly #filedUnder = new WeakMap<ServiceInfo, readonly string[]>();

  /** The stores must still be empty. */
  constructor(pods: Store<PodInfo>, services: Store<ServiceInfo>) {
    this.#pods = pods.index(termsOfPod);
    this.#services = services.index((service) => {
      // The emptiest place, or Services that share a label such as `app` would all be filed together.
      const terms = this.#filedUnder.get(service) ?? rarestTerms(service, this.#services);
      this.#filedUnder.set(service, terms);
      return terms;
    });
  }

  podsOf(service: ServiceInfo): PodInfo[] {
    return lookUp(this.#pods, rarestTerms(service, this.#pods)).filter((pod) => selects(service, pod));
  }

  servicesOf(pod: PodInfo): ServiceInfo[] {
    return lookUp(this.#services, termsOfPod(pod)).filter((service) => selects(service, pod));
  }
}

function termsOfPod({ namespace, labels }: PodInfo): string[] {
  return [namespace, ...Object.entries(labels).map(([key, value]) => `${namespace} ${key}=${value}`)];
}

/** Terms of which every selected pod has exactly one. */
function rarestTerms<T>(service: ServiceInfo, index: Index<T>): readonly string[] {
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
