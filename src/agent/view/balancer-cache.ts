import { keyOf } from '../../kube/objects';
import type { Store } from '../../kube/store';
import type { SharePort } from '../../model/api/balancer';
import type { Forwarder } from '../../proxy/gateway/return-paths';
import type { Wiring } from '../../proxy/desired-state';
import type { PodReference } from '../../model/sandbox-record';
import type { AgentCaches } from './caches';
import type { ServiceCache } from './service-cache';
import type { Balancer } from './balancer';
import { type Duty, resolveDuty, type Served } from './gateway-config';
import { byService, exposuresOn } from './outside-addresses';

const NONE: readonly never[] = [];

/** The cluster's load balancers, as gateways and backends on this node need them. */
export class BalancerCache {
  readonly #store: Store<Balancer>;
  readonly #handlers: (() => void)[] = [];
  /** By member. One that is not `isCurrent` serves only to keep the order of backends. */
  readonly #duties = new Map<string, { readonly duty: Duty; isCurrent: boolean }>();
  #returning: Map<string, Set<Balancer>> | undefined;

  constructor(
    private readonly caches: AgentCaches,
    private readonly serviceCache: ServiceCache,
    private readonly nodeName: string,
  ) {
    this.#store = caches.balancers;
    const byKey = this.#store.index((balancer) => [...exposuresOn(balancer).keys()]);
    const touch = (...services: (string | undefined)[]): void => {
      if (services.some((key) => key !== undefined && byKey.get(key).size > 0)) this.#changed();
    };
    this.#store.onChange(() => this.#changed());
    serviceCache.onChange(({ refusals }) => touch(...refusals));
    caches.nodes.onChange(() => this.#changed());
    caches.attachments.onChange(() => this.#changed());
    caches.services.onChange((_before, _after, key) => touch(key));
    caches.slices.onChange((before, after) => touch(before?.service, after?.service));
  }

  /** Called when a duty or a return path may have changed. */
  onChange(handler: () => void): void {
    this.#handlers.push(handler);
  }

  /** For a pod of the gateways' namespace. The same object until something changes. */
  dutyOf({ name, uid }: PodReference): Duty | undefined {
    for (const balancer of this.#store.values()) {
      const member = balancer.members.find((each) => each.name === name && each.uid === (uid ?? each.uid));
      if (member === undefined) continue;
      const node = { name: this.nodeName, zone: this.caches.nodes.get(this.nodeName)?.zone };
      const known = this.#duties.get(member.uid);
      if (known?.isCurrent) return known.duty;
      const duty = resolveDuty(
        balancer,
        member,
        node,
        (service) => this.#lookUp(balancer, service),
        known?.duty,
      );
      this.#duties.set(member.uid, { duty, isCurrent: true });
      return duty;
    }
    return undefined;
  }

  /**
   * The balancers that keep the client's address, by the namespace of each such Service. All its pods on the network
   * get a return path, so that it is there before one becomes a backend, and stays while one drains.
   */
  get returning(): ReadonlyMap<string, ReadonlySet<Balancer>> {
    if (this.#returning) return this.#returning;
    const returning = new Map<string, Set<Balancer>>();
    for (const balancer of this.#store.values()) {
      for (const { service } of byService(balancer.shares.flatMap(({ ports }) => ports))) {
        if (!this.#lookUp(balancer, service)?.keepsClient) continue;
        returning.set(
          service.namespace,
          (returning.get(service.namespace) ?? new Set<Balancer>()).add(balancer),
        );
      }
    }
    return (this.#returning = returning);
  }

  /** The gateways through which a pod must reply. */
  forwardersTo(pod: PodReference | undefined, { networks }: Wiring): readonly Forwarder[] {
    const balancers = pod && this.returning.get(pod.namespace);
    if (balancers === undefined) return NONE;
    return [...balancers].flatMap(({ network, members }) => {
      const uplink = networks.find((each) => each.network === this.serviceCache.networkOf(network))?.uplink;
      return members.flatMap(({ mac, addresses }) => (mac && uplink ? { mac, addresses, uplink } : []));
    });
  }

  #lookUp({ network }: Balancer, service: SharePort['service']): Served | undefined {
    const spec = this.caches.services.get(keyOf(service));
    if (spec?.uid !== service.uid || this.serviceCache.isRefused(spec)) return undefined;
    // The pods of a node share one hardware address there, so a backend can't tell the gateway from the rest.
    const isIpvlan = /"type"\s*:\s*"ipvlan"/.test(this.caches.attachments.get(network)?.config ?? '');
    return {
      spec,
      slices: this.serviceCache.slicesByService.get(keyOf(service)),
      // Without a selector the backends may be machines that Byway doesn't program.
      keepsClient: spec.externalLocal && spec.hasSelector && !isIpvlan,
    };
  }

  #changed(): void {
    const members = new Set(
      this.#store.values().flatMap((balancer) => balancer.members.map(({ uid }) => uid)),
    );
    for (const [uid, known] of this.#duties) {
      if (members.has(uid)) known.isCurrent = false;
      else this.#duties.delete(uid);
    }
    this.#returning = undefined;
    for (const handler of this.#handlers) handler();
  }
}
