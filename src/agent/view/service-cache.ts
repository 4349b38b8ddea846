import { isDeepStrictEqual } from 'node:util';
import type { Daemon } from '../../kube/daemon';
import { keyOf } from '../../kube/objects';
import type { Index } from '../../kube/store';
import { WorkQueue } from '../../kube/work-queue';
import { Label } from '../../model/api/names';
import { Networks } from '../../model/api/pod-network';
import { type AttachmentName, splitAttachmentName } from '../../model/npwg/attachment-name';
import { LimitTracker } from '../../model/service/limit-tracker';
import type { NodeLocation } from '../../proxy/services/choose-backends';
import type { Slice } from '../../proxy/services/endpoint-slices';
import { resolveService, type ServiceSpec, sizeOf } from '../../proxy/services/resolve';
import type { ProxiedService } from '../../proxy/services/service';
import type { StateLayout } from '../../state/layout';
import type { Balancer } from './balancer';
import type { AgentCaches } from './caches';
import { readInherited } from './inherited';
import { isLarge, type ServiceChange } from './large-change';
import { outsidePortsOn } from './outside-addresses';
import { UnreachableBackends } from './unreachable-backends';

export interface ServiceCacheChange {
  /** The networks whose Services changed. */
  readonly networks: ReadonlySet<string>;
  /**
   * Those of them whose change is large, each with the Services that it had before. Absent if a Service has moved
   * between networks: with one of them behind the other, a pod could have it on neither.
   */
  readonly large?: ReadonlyMap<string, readonly ProxiedService[]>;
  /** Which attachments are one network may have changed too. */
  readonly everything: boolean;
  /** Those that may have joined or left the DMZ, or whose attachments may be on another network now. */
  readonly namespaces: ReadonlySet<string>;
  /** The Services that have passed a limit, or are back within it. */
  readonly refusals: readonly string[];
  /** When the first of these changes arrived, by `performance.now()`. */
  readonly sinceMs: number;
}

const NO_SERVICES: readonly ProxiedService[] = [];

/** Each network's Services as this node sees them. One Service's change costs only that Service's work. */
export class ServiceCache {
  readonly slicesByService: Index<Slice>;
  readonly unreachable = new UnreachableBackends();
  readonly #balancersByService: Index<Balancer>;
  readonly #limits = new LimitTracker();
  /** What an earlier agent wrote, by network, until the first refresh has ended. */
  #inherited: Map<string, Map<string, ProxiedService>> | undefined = new Map();
  readonly #queue: WorkQueue;
  readonly #handlers: ((change: ServiceCacheChange) => void)[] = [];
  readonly #placed = new Map<string, string>();
  readonly #members = new Map<string, Map<string, ProxiedService>>();
  readonly #lists = new Map<string, readonly ProxiedService[]>();
  readonly #dirty = new Set<string>();
  #namespaces = new Set<string>();
  #everything = true;
  #sinceMs: number | undefined;
  #networks = new Networks([], () => undefined);

  constructor(
    daemon: Daemon,
    private readonly caches: AgentCaches,
    private readonly nodeName: string,
    private readonly layout: StateLayout,
  ) {
    this.unreachable.onChange((services) => services.forEach((key) => this.#mark(key)));
    this.#queue = new WorkQueue(daemon, { name: 'services', concurrency: 1 });
    this.slicesByService = caches.slices.index(({ service }) => [service]);
    this.#balancersByService = caches.balancers.index((balancer) => [...outsidePortsOn(balancer).keys()]);
    caches.balancers.onChange((before, after) => {
      const [old, next] = [before, after].map((balancer) => balancer && outsidePortsOn(balancer));
      for (const key of new Set([...(old?.keys() ?? []), ...(next?.keys() ?? [])]))
        if (!isDeepStrictEqual(old?.get(key), next?.get(key))) this.#mark(key);
    });
    caches.services.onChange((_before, _after, key) => this.#mark(key));
    caches.slices.onChange((before, after) =>
      [before, after].forEach((slice) => slice && this.#mark(slice.service)),
    );
    caches.podNetworks.onChange(() => this.#mark());
    caches.nodes.onChange(() => this.#mark());
    // A PodNetwork's selectors look at the namespace of a Service, and at that of its attachment.
    const byNamespace = caches.services.index(({ namespace, attachment }) => [
      namespace,
      splitAttachmentName(attachment).namespace,
    ]);
    caches.namespaces.onChange((before, after, name) => {
      if (caches.podNetworks.size === 0 && before?.[Label.Dmz] === after?.[Label.Dmz]) return;
      for (const spec of byNamespace.get(name)) this.#dirty.add(keyOf(spec));
      this.#namespaces.add(name);
      this.#schedule();
    });
  }

  onChange(handler: (change: ServiceCacheChange) => void): void {
    this.#handlers.push(handler);
  }

  networkOf(attachment: AttachmentName): string {
    return this.#networks.keyOf(attachment);
  }

  mayPublish(attachment: AttachmentName, namespace: string): boolean {
    return this.#networks.mayPublish(attachment, namespace);
  }

  /** The same array until one of them changes. */
  servicesOn(network: string): readonly ProxiedService[] {
    return this.#lists.get(network) ?? NO_SERVICES;
  }

  /** This node, as a client of that network's Services. */
  nodeOn(network: string): NodeLocation {
    const { nodeName: name } = this;
    return { name, zone: this.caches.nodes.get(name)?.zone, unreachable: this.unreachable.on(network) };
  }

  isDmz(namespace: string): boolean {
    return this.caches.namespaces.get(namespace)?.[Label.Dmz] === 'true';
  }

  /** Whether it is past a limit. */
  isRefused({ namespace, name }: ServiceSpec): boolean {
    return this.#limits.refusalOf(namespace, name) !== undefined;
  }

  /** Those that have Services. */
  networks(): string[] {
    return [...this.#lists.keys()];
  }

  /** Start it only once the caches have synced: an empty cache would read as "no Services". */
  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(() => this.refresh(), signal);
  }

  /** Takes in all changes to the caches so far. */
  refresh(): void {
    const everything = this.#everything;
    const relabelled = this.#namespaces;
    if (everything) {
      const { podNetworks, namespaces, services } = this.caches;
      this.#networks = new Networks(podNetworks.values(), (name) => namespaces.get(name));
      for (const key of services.keys()) this.#dirty.add(key);
    }
    for (const key of this.#dirty) this.#measure(key);
    const refusals = this.#limits.settle();
    const { changes, hasMove } = this.#resolveAll(new Set([...this.#dirty, ...refusals]));
    this.#inherited = undefined;
    const networks = new Set(changes.keys());
    const large = new Map<string, readonly ProxiedService[]>();
    for (const [network, versions] of changes) {
      const earlier = this.servicesOn(network);
      if (isLarge(versions, earlier)) large.set(network, earlier);
      const members = this.#members.get(network);
      if (members?.size) this.#lists.set(network, [...members.values()]);
      else for (const map of [this.#lists, this.#members]) map.delete(network);
    }
    const change = {
      networks,
      large: hasMove ? undefined : large,
      everything,
      namespaces: relabelled,
      refusals,
      sinceMs: this.#sinceMs ?? performance.now(),
    };
    this.#dirty.clear();
    this.#namespaces = new Set();
    this.#everything = false;
    this.#sinceMs = undefined;
    if (everything || networks.size + relabelled.size + refusals.length > 0)
      for (const handler of this.#handlers) handler(change);
  }

  #mark(service?: string): void {
    if (service === undefined) this.#everything = true;
    else this.#dirty.add(service);
    this.#schedule();
  }

  #schedule(): void {
    this.#sinceMs ??= performance.now();
    this.#queue.add('changes');
  }

  #measure(key: string): void {
    const [namespace = '', name = ''] = key.split('/');
    const spec = this.caches.services.get(key);
    const size = spec && sizeOf(spec, this.slicesByService.get(key));
    this.#limits.set(namespace, name, size && { createdAt: spec.createdAt, size });
  }

  #resolveAll(keys: Iterable<string>): { changes: Map<string, ServiceChange[]>; hasMove: boolean } {
    const changes = new Map<string, ServiceChange[]>();
    let hasMove = false;
    for (const key of keys) {
      const was = this.#placed.get(key);
      this.#resolve(key, changes);
      hasMove ||= was !== undefined && was !== (this.#placed.get(key) ?? was);
    }
    return { changes, hasMove };
  }

  /** Adds what changes to its network's list. */
  #resolve(key: string, changes: Map<string, ServiceChange[]>): void {
    const note = (network: string, change: ServiceChange): void => {
      if (!changes.get(network)?.push(change)) changes.set(network, [change]);
    };
    const spec = this.caches.services.get(key);
    const allowed = spec !== undefined && this.#networks.mayPublish(spec.attachment, spec.namespace);
    const was = this.#placed.get(key);
    const network = allowed ? this.networkOf(spec.attachment) : undefined;
    if (was !== undefined && was !== network) {
      note(was, { before: this.#members.get(was)?.get(key) });
      this.#members.get(was)?.delete(key);
      this.#placed.delete(key);
    }
    if (spec === undefined || network === undefined) return;

    const node = this.nodeOn(network);
    const members = this.#members.get(network) ?? new Map<string, ProxiedService>();
    const previous = members.get(key) ?? this.#inheritedOn(network)?.get(key);
    const resolved = this.isRefused(spec)
      ? resolveService({ ...spec, ports: [] }, [], node)
      : resolveService(spec, this.slicesByService.get(key), node, previous);
    const service = { ...resolved, outside: this.#outsideOf(spec) };
    if (isDeepStrictEqual(members.get(key), service)) return;
    note(network, { before: members.get(key), after: service });
    this.#members.set(network, members.set(key, service));
    this.#placed.set(key, network);
  }

  #outsideOf(spec: ServiceSpec): ProxiedService['outside'] {
    const outside = [...this.#balancersByService.get(keyOf(spec))].flatMap((balancer) => {
      const ports = outsidePortsOn(balancer).get(keyOf(spec));
      return ports?.uid === spec.uid ? (ports?.outside ?? []) : [];
    });
    return outside.length > 0 ? outside : undefined;
  }

  /** The pods have their backends in that order, and so needn't be written again. */
  #inheritedOn(network: string): ReadonlyMap<string, ProxiedService> | undefined {
    if (this.#inherited === undefined || this.#inherited.has(network)) return this.#inherited?.get(network);
    const written = readInherited(this.layout, (snapshot) => snapshot.servicesOn(network)) ?? [];
    const services = new Map(written.map((service) => [keyOf(service), service]));
    this.#inherited.set(network, services);
    return services;
  }
}
