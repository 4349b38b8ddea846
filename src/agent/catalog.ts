import { isDeepStrictEqual } from 'node:util';
import type { Daemon } from '../kube/daemon';
import type { Index } from '../kube/store';
import { WorkQueue } from '../kube/work-queue';
import type { AttachmentName } from '../model/attachment-name';
import { Label } from '../model/names';
import { Networks } from '../model/pod-network';
import { resolveService } from '../proxy/resolve';
import type { ProxiedService } from '../proxy/service';
import type { Slice } from '../proxy/slices';
import type { ClusterView } from '../state/snapshot';
import type { Caches } from './caches';

export interface CatalogChange {
  /** The networks whose Services changed. */
  readonly networks: ReadonlySet<string>;
  /** Which attachments are one network, or which namespaces are in the DMZ, may have changed too. */
  readonly everything: boolean;
  /** When the first of these changes arrived, by `performance.now()`. */
  readonly sinceMs: number;
}

const NO_SERVICES: readonly ProxiedService[] = [];

/** Each network's Services as this node sees them. One Service's change costs only that Service's work. */
export class Catalog implements ClusterView {
  readonly slicesByService: Index<Slice>;
  readonly #queue: WorkQueue;
  readonly #handlers: ((change: CatalogChange) => void)[] = [];
  readonly #placed = new Map<string, string>();
  readonly #members = new Map<string, Map<string, ProxiedService>>();
  readonly #lists = new Map<string, readonly ProxiedService[]>();
  readonly #dirty = new Set<string>();
  #everything = true;
  #sinceMs: number | undefined;
  #networks = new Networks([], () => undefined);

  constructor(
    daemon: Daemon,
    private readonly caches: Caches,
    private readonly nodeName: string,
  ) {
    this.#queue = new WorkQueue(daemon, { name: 'services', concurrency: 1 });
    this.slicesByService = caches.slices.index(({ service }) => [service]);
    caches.services.onChange((_before, _after, key) => this.#mark(key));
    caches.slices.onChange((before, after) =>
      [before, after].forEach((slice) => slice && this.#mark(slice.service)),
    );
    caches.podNetworks.onChange(() => this.#mark());
    caches.nodes.onChange(() => this.#mark());
    caches.namespaces.onChange((before, after) => {
      if (caches.podNetworks.size > 0 || before?.[Label.Dmz] !== after?.[Label.Dmz]) this.#mark();
    });
  }

  onChange(handler: (change: CatalogChange) => void): void {
    this.#handlers.push(handler);
  }

  networkOf(attachment: AttachmentName): string {
    return this.#networks.keyOf(attachment);
  }

  /** The same array until one of them changes. */
  servicesOn(network: string): readonly ProxiedService[] {
    return this.#lists.get(network) ?? NO_SERVICES;
  }

  isDmz(namespace: string): boolean {
    return this.caches.namespaces.get(namespace)?.[Label.Dmz] === 'true';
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
    if (everything) {
      const { podNetworks, namespaces, services } = this.caches;
      this.#networks = new Networks(podNetworks.values(), (name) => namespaces.get(name));
      for (const key of services.keys()) this.#dirty.add(key);
    }
    const networks = new Set<string>();
    for (const key of this.#dirty) this.#resolve(key, networks);
    for (const network of networks) {
      const members = this.#members.get(network);
      if (members?.size) this.#lists.set(network, [...members.values()]);
      else for (const map of [this.#lists, this.#members]) map.delete(network);
    }
    const change = { networks, everything, sinceMs: this.#sinceMs ?? performance.now() };
    this.#dirty.clear();
    this.#everything = false;
    this.#sinceMs = undefined;
    if (everything || networks.size > 0) for (const handler of this.#handlers) handler(change);
  }

  #mark(service?: string): void {
    if (service === undefined) this.#everything = true;
    else this.#dirty.add(service);
    this.#sinceMs ??= performance.now();
    this.#queue.add('changes');
  }

  #resolve(key: string, changed: Set<string>): void {
    const spec = this.caches.services.get(key);
    const allowed = spec !== undefined && this.#networks.mayPublish(spec.attachment, spec.namespace);
    const was = this.#placed.get(key);
    const network = allowed ? this.networkOf(spec.attachment) : undefined;
    if (was !== undefined && was !== network) {
      this.#members.get(was)?.delete(key);
      this.#placed.delete(key);
      changed.add(was);
    }
    if (spec === undefined || network === undefined) return;

    const node = { name: this.nodeName, zone: this.caches.nodes.get(this.nodeName)?.zone };
    const service = resolveService(spec, this.slicesByService.get(key), node);
    const members = this.#members.get(network) ?? new Map<string, ProxiedService>();
    if (isDeepStrictEqual(members.get(key), service)) return;
    this.#members.set(network, members.set(key, service));
    this.#placed.set(key, network);
    changed.add(network);
  }
}
