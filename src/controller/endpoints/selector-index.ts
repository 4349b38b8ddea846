import type { Index, Store } from '../../kube/store';
import type { PodInfo } from '../../diagnosis/objects/pod';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { selectorOf, selects } from '../../diagnosis/pod-selection';
import { lookUp, rarestTerms, termsOf } from '../caches/label-terms';

/** Which pods a Service selects and the reverse, without a look at the others. */
export class SelectorIndex {
  readonly #pods: Index<PodInfo>;
  readonly #services: Index<ServiceInfo>;
  readonly #filedUnder = new WeakMap<ServiceInfo, readonly string[]>();

  /** The stores must still be empty. */
  constructor(pods: Store<PodInfo>, services: Store<ServiceInfo>) {
    this.#pods = pods.index(termsOfPod);
    this.#services = services.index((service) => {
      // The emptiest place, or Services that share a label such as `app` would all be filed together.
      const terms = this.#filedUnder.get(service) ?? termsOfService(service, this.#services);
      this.#filedUnder.set(service, terms);
      return terms;
    });
  }

  podsOf(service: ServiceInfo): PodInfo[] {
    return lookUp(this.#pods, termsOfService(service, this.#pods)).filter((pod) => selects(service, pod));
  }

  servicesOf(pod: PodInfo): ServiceInfo[] {
    return lookUp(this.#services, termsOfPod(pod)).filter((service) => selects(service, pod));
  }
}

function termsOfPod({ namespace, labels }: PodInfo): string[] {
  return termsOf(namespace, labels);
}

function termsOfService<T>(service: ServiceInfo, index: Index<T>): readonly string[] {
  const selector = selectorOf(service);
  return selector ? rarestTerms(service.namespace, selector, index) : [];
}
