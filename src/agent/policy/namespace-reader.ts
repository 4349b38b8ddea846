import type { TargetingService } from '../../diagnosis/objects/service-targets';
import type { Index } from '../../kube/store';
import { withinLimits } from '../../model/policy/limits';
import type { PolicyInfo } from '../../model/policy/read-policy';
import { withSlices } from '../../model/policy/target-ports';
import type { NamespacePolicies, NodePolicy, NodeTarget } from '../../proxy/policy/view';
import type { BalancerCache } from '../view/balancer-cache';
import type { AgentCaches } from '../view/caches';
import { outsidePortsOn } from '../view/outside-addresses';
import type { ServiceCache } from '../view/service-cache';

/** Gathers one namespace's policies and restricted Services from the caches. */
export class NamespaceReader {
  readonly #policies: Index<PolicyInfo>;
  readonly #services: Index<TargetingService>;
  readonly #restricted: Index<TargetingService>;

  /** `mark` gets each namespace that may read otherwise now, unless only the networks have changed. */
  constructor(
    caches: AgentCaches,
    private readonly sources: { readonly serviceCache: ServiceCache; readonly balancers: BalancerCache },
    mark: (namespace: string) => void,
  ) {
    this.#policies = caches.policies.index(({ namespace }) => [namespace]);
    this.#services = caches.targeting.index(({ namespace }) => [namespace]);
    this.#restricted = caches.targeting.index(({ namespace, visibility }) => (visibility ? [namespace] : []));
    const markRestricted = (key: string | undefined): void => {
      const service = caches.targeting.get(key ?? '');
      if (service?.visibility) mark(service.namespace);
    };
    caches.policies.onChange((before, after) => mark((after ?? before)?.namespace ?? ''));
    caches.targeting.onChange((before, after) => {
      const namespace = (after ?? before)?.namespace ?? '';
      if (before?.visibility ?? this.#restricted.get(namespace).size > 0) mark(namespace);
    });
    caches.slices.onChange((before, after) => {
      for (const slice of [before, after]) {
        const service = caches.targeting.get(slice?.service ?? '');
        if (service && !service.selector && this.#restricted.get(service.namespace).size > 0)
          mark(service.namespace);
      }
    });
    // These decide which gateways serve a Service, and how.
    caches.services.onChange((_before, _after, key) => markRestricted(key));
    sources.serviceCache.onChange(({ refusals }) => refusals.forEach(markRestricted));
    caches.balancers.onChange((before, after) => {
      for (const balancer of [before, after])
        if (balancer) [...outsidePortsOn(balancer).keys()].forEach(markRestricted);
    });
    caches.attachments.onChange((_before, _after, key) => {
      if (caches.balancersOn(key).length > 0) [...this.#restricted.terms()].forEach(mark);
    });
  }

  namespaces(): string[] {
    return [...this.#policies.terms(), ...this.#restricted.terms()];
  }

  read(namespace: string): NamespacePolicies | undefined {
    const { serviceCache } = this.sources;
    const policies = withinLimits(this.#policies.get(namespace))
      .filter(({ attachments }) => attachments.length > 0)
      .map(({ name, attachments, podSelector, ingress, egress }): NodePolicy => {
        const networks = [...new Set(attachments.map((each) => serviceCache.networkOf(each)))];
        return { name, attachments, networks, podSelector, ingress, egress };
      });
    const targets = this.#restricted.get(namespace).size > 0 ? this.#targetsIn(namespace) : [];
    return policies.length + targets.length > 0 ? { policies, targets } : undefined;
  }

  #targetsIn(namespace: string): NodeTarget[] {
    const { serviceCache } = this.sources;
    const all = [...this.#services.get(namespace)]
      .filter(({ attachment }) => serviceCache.mayPublish(attachment, namespace))
      .sort((a, b) => (a.service < b.service ? -1 : 1))
      .flatMap((service) => this.#targetsOf(service));
    const networks = new Set(all.flatMap(({ visibility, network }) => (visibility ? network : [])));
    return all.filter(({ network }) => networks.has(network));
  }

  #targetsOf({
    namespace,
    attachment,
    service,
    visibility,
    selector,
    ports,
  }: TargetingService): NodeTarget[] {
    const { serviceCache, balancers } = this.sources;
    const key = `${namespace}/${service}`;
    const network = serviceCache.networkOf(attachment);
    const whole = {
      service,
      network,
      visibility,
      selector,
      ports,
      gateways: visibility && balancers.gatewaysServing(key),
    };
    return withSlices(whole, serviceCache.slicesByService.get(key));
  }
}
