import { keyOf } from '../../kube/objects';
import type { Index, Store } from '../../kube/store';
import type { SharePort } from '../../model/api/balancer';
import { GATEWAY_NAMESPACE } from '../../model/api/names';
import { append } from '../../model/groups';
import { isIpvlan } from '../../model/npwg/parent-links';
import type { PodReference } from '../../model/sandbox-record';
import type { GatewayConfig } from '../../proxy/gateway/config';
import type { ReturnGateway } from '../../proxy/gateway/return-paths';
import type { ServingGateway } from '../../proxy/policy/view';
import type { StateLayout } from '../../state/layout';
import type { ListedGateway } from '../../state/snapshot-format';
import type { Balancer } from './balancer';
import type { AgentCaches } from './caches';
import { followClosedPorts } from './closed-ports';
import { type ResolvedGateway, resolveGateway, type ServedService } from './gateway-config';
import { readInherited } from './inherited';
import { outsidePortsOn } from './outside-addresses';
import { listReturnGateways } from './return-gateways';
import type { ServiceCache } from './service-cache';

const NONE: readonly ReturnGateway[] = [];

/** The cluster's load balancers, as gateways and backends on this node need them. */
export class BalancerCache {
  readonly #store: Store<Balancer>;
  readonly #byService: Index<Balancer>;
  readonly #withoutClosed;
  readonly #handlers: (() => void)[] = [];
  /** By member. One that is not `isCurrent` serves only to keep the order of backends. */
  readonly #gateways = new Map<string, { readonly gateway: ResolvedGateway; isCurrent: boolean }>();
  #returns: { all: readonly ListedGateway[]; byNamespace: Map<string, ReturnGateway[]> } | undefined;

  constructor(
    private readonly caches: AgentCaches,
    private readonly serviceCache: ServiceCache,
    private readonly layout: StateLayout,
  ) {
    this.#store = caches.balancers;
    this.#byService = this.#store.index((balancer) => [...outsidePortsOn(balancer).keys()]);
    const touch = (...services: (string | undefined)[]): void => {
      if (services.some((key) => key !== undefined && this.#byService.get(key).size > 0)) this.#changed();
    };
    this.#store.onChange(() => this.#changed());
    serviceCache.onChange(({ refusals }) => touch(...refusals));
    serviceCache.unreachable.onChange((services) => touch(...services));
    caches.nodes.onChange(() => this.#changed());
    caches.attachments.onChange(() => this.#changed());
    caches.services.onChange((_before, _after, key) => touch(key));
    caches.slices.onChange((before, after) => touch(before?.service, after?.service));
    this.#withoutClosed = followClosedPorts(caches, serviceCache, () => {
      if (this.#gateways.size > 0) this.#changed();
    });
  }

  /** Called when a gateway's config or a return path may have changed. */
  onChange(handler: () => void): void {
    this.#handlers.push(handler);
  }

  /** For a pod of the gateways' namespace. The same object until something changes. */
  gatewayOf(pod: PodReference): ResolvedGateway | undefined {
    for (const balancer of this.#store.values()) {
      const member = balancer.members.find(({ name, uid }) => name === pod.name && uid === (pod.uid ?? uid));
      if (member === undefined) continue;
      const known = this.#gateways.get(member.uid);
      if (known?.isCurrent) return known.gateway;
      const node = this.serviceCache.nodeOn(this.serviceCache.networkOf(balancer.network));
      const previous = known?.gateway.config ?? this.#inherited(pod);
      const gateway = resolveGateway(
        balancer,
        member,
        node,
        (service) => this.#withoutClosed(balancer, this.#lookUp(balancer, service)),
        previous,
      );
      this.#gateways.set(member.uid, { gateway, isCurrent: true });
      return gateway;
    }
    return undefined;
  }

  /** Those whose pods are on this node. */
  localGateways(): ResolvedGateway[] {
    return this.#store.values().flatMap(({ members }) =>
      members.flatMap(({ name }) => {
        const pod = this.caches.pods.get(keyOf({ namespace: GATEWAY_NAMESPACE, name }));
        return (pod && this.gatewayOf(pod)) ?? [];
      }),
    );
  }

  /**
   * The gateways, each with the namespaces whose Services may need a return path through it. All their pods on the
   * network get one, so that it is there before a pod becomes a backend, and stays while one drains.
   */
  returnGateways(): readonly ListedGateway[] {
    return this.#findReturns().all;
  }

  returnGatewaysOf(namespace: string): readonly ReturnGateway[] {
    return this.#findReturns().byNamespace.get(namespace) ?? NONE;
  }

  /** Those that forward to a Service, by its `namespace/name`. */
  gatewaysServing(key: string): ServingGateway[] {
    return [...this.#byService.get(key)].flatMap((balancer) => {
      const [namespace = '', name = ''] = key.split('/');
      const uid = outsidePortsOn(balancer).get(key)?.uid ?? '';
      const served = this.#lookUp(balancer, { namespace, name, uid });
      if (!served) return [];
      const shares = balancer.shares.filter(({ ports }) => ports.some(({ service }) => service.uid === uid));
      return [
        ...shares.map(({ addresses }) => ({ addresses })),
        ...balancer.members.map(({ addresses, mac }) => ({
          addresses,
          mac: served.keepsClient ? mac : undefined,
        })),
      ];
    });
  }

  #findReturns(): { all: readonly ListedGateway[]; byNamespace: Map<string, ReturnGateway[]> } {
    if (this.#returns) return this.#returns;
    const all = this.#store
      .values()
      .flatMap((balancer) => listReturnGateways(balancer, (service) => this.#lookUp(balancer, service)));
    const byNamespace = new Map<string, ReturnGateway[]>();
    for (const { namespaces, ...gateway } of all)
      for (const name of namespaces) append(byNamespace, name, gateway);
    return (this.#returns = { all, byNamespace });
  }

  /** The gateway has its backends in that order, and so needn't be written again. */
  #inherited(pod: PodReference): GatewayConfig | undefined {
    return readInherited(this.layout, (snapshot) => snapshot.gatewayConfigOf(pod));
  }

  #lookUp({ network }: Balancer, service: Omit<SharePort['service'], 'port'>): ServedService | undefined {
    const spec = this.caches.services.get(keyOf(service));
    if (spec?.uid !== service.uid || this.serviceCache.isRefused(spec)) return undefined;
    // The pods of a node share one hardware address there, so a backend can't tell the gateway from the rest.
    const sharesMac = isIpvlan(this.caches.attachments.get(network)?.config ?? '');
    // Without a selector the backends may be machines that Byway doesn't program.
    const canReturn = spec.hasSelector && !sharesMac;
    return {
      spec,
      slices: this.serviceCache.slicesByService.get(keyOf(service)),
      canReturn,
      keepsClient: spec.externalLocal && canReturn,
    };
  }

  #changed(): void {
    const members = new Set(
      this.#store.values().flatMap((balancer) => balancer.members.map(({ uid }) => uid)),
    );
    for (const [uid, known] of this.#gateways) {
      if (members.has(uid)) known.isCurrent = false;
      else this.#gateways.delete(uid);
    }
    this.#returns = undefined;
    for (const handler of this.#handlers) handler();
  }
}
