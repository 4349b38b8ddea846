import { isDeepStrictEqual } from 'node:util';
import type { Daemon } from '../../kube/daemon';
import { keyOf, namespaceOfKey } from '../../kube/objects';
import { WorkQueue } from '../../kube/work-queue';
import type { PodReference } from '../../model/sandbox-record';
import { type NetworkPeers, type PeerGroup, PeerIndex, type PeerQuery } from '../../proxy/policy/peers';
import type { NamespacePolicies, PodLabels, PolicySupport, PolicyView } from '../../proxy/policy/view';
import type { BalancerCache } from '../view/balancer-cache';
import type { AgentCaches } from '../view/caches';
import { isSamePod } from '../view/local-pod';
import type { ServiceCache } from '../view/service-cache';
import { NamespaceReader } from './namespace-reader';

export interface PolicyCacheChange {
  /** Those whose policies or restricted Services changed. */
  readonly namespaces: ReadonlySet<string>;
  /** The keys of local pods in namespaces that have any, which came, went, or have other labels. */
  readonly pods: ReadonlySet<string>;
  readonly slices: ReadonlySet<string>;
  /** The `peerKeyOf` each group that changed, if a pod of this node has it. */
  readonly groups: ReadonlySet<string>;
}

/** The policies as this node sees them. Each read first takes in what has changed, so none is behind `networkOf`. */
export class PolicyCache implements PolicyView {
  readonly #reader: NamespaceReader;
  readonly #namespaces = new Map<string, NamespacePolicies>();
  readonly #peers = new PeerIndex();
  readonly #queue: WorkQueue;
  readonly #handlers: ((change: PolicyCacheChange) => void)[] = [];
  #dirty: Record<'namespaces' | 'pods' | 'slices', Set<string>> | undefined;

  constructor(
    daemon: Daemon,
    private readonly caches: AgentCaches,
    private readonly sources: { readonly serviceCache: ServiceCache; readonly balancers: BalancerCache },
    readonly support: PolicySupport,
  ) {
    this.#queue = new WorkQueue(daemon, { name: 'policies', concurrency: 1 });
    this.#reader = new NamespaceReader(caches, sources, (namespace) => this.#mark('namespaces', [namespace]));
    caches.peerSlices.onChange((_before, _after, name) => this.#mark('slices', [name]));
    caches.pods.onChange((before, after, key) => {
      const [old, next] = [before, after].map((pod) => pod && [pod.uid, pod.labels, pod.namedPorts]);
      if (!isDeepStrictEqual(old, next)) this.#mark('pods', [key]);
    });
    sources.serviceCache.onChange(({ everything }) => everything && this.#markAll());
    // A PodNetwork selects attachments and Services by their namespaces' labels.
    caches.namespaces.onChange((_before, _after, name) => {
      const regroups = caches.podNetworks
        .values()
        .some(({ attachmentNamespaces }) => attachmentNamespaces.length > 0);
      if (regroups) this.#markAll();
      else this.#mark('namespaces', [name]);
    });
  }

  onChange(handler: (change: PolicyCacheChange) => void): void {
    this.#handlers.push(handler);
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(() => this.refresh(), signal);
  }

  /** Those that have policies or restricted Services. */
  namespaces(): string[] {
    return [...this.#namespaces.keys()];
  }

  policiesIn(namespace: string): NamespacePolicies | undefined {
    this.refresh();
    return this.#namespaces.get(namespace);
  }

  labelsOf(reference: PodReference): PodLabels | undefined {
    const pod = this.caches.pods.get(keyOf(reference));
    return pod && isSamePod(reference, pod) ? pod : undefined;
  }

  peersOf(query: PeerQuery): PeerGroup {
    this.refresh();
    return this.#peers.get(query);
  }

  peersIn(slice: string): NetworkPeers[] | undefined {
    return this.caches.peerSlices.get(slice)?.entries.map(({ attachment, ...entry }) => ({
      ...entry,
      network: this.sources.serviceCache.networkOf(attachment),
    }));
  }

  refresh(): void {
    const dirty = this.#dirty;
    if (!dirty) return;
    this.#dirty = undefined;
    const namespaces = [...dirty.namespaces].filter((name) => {
      const next = this.#reader.read(name);
      if (isDeepStrictEqual(this.#namespaces.get(name), next)) return false;
      return next ? this.#namespaces.set(name, next) : this.#namespaces.delete(name);
    });
    const groups = [...dirty.slices].flatMap((name) => this.#peers.set(name, this.peersIn(name) ?? []));
    const pods = [...dirty.pods].filter((key) => this.#namespaces.has(namespaceOfKey(key)));
    if (namespaces.length + pods.length + dirty.slices.size === 0) return;
    const change = {
      namespaces: new Set(namespaces),
      pods: new Set(pods),
      slices: dirty.slices,
      groups: new Set(groups),
    };
    for (const handler of this.#handlers) handler(change);
  }

  #markAll(): void {
    this.#mark('namespaces', [...this.namespaces(), ...this.#reader.namespaces()]);
    this.#mark('slices', this.caches.peerSlices.keys());
  }

  #mark(kind: 'namespaces' | 'pods' | 'slices', keys: readonly string[]): void {
    this.#dirty ??= { namespaces: new Set(), pods: new Set(), slices: new Set() };
    for (const key of keys) this.#dirty[kind].add(key);
    this.#queue.add('changes');
  }
}
