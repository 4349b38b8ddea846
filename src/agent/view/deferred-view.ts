import type { ProxiedService } from '../../proxy/services/service';
import type { ClusterView } from '../../state/snapshot';

/**
 * One sandbox's view of the cluster. While a large change to a network waits for its turn, the view has that
 * network's Services as they were, and the sandbox can take other networks' changes at once.
 */
export class DeferredView implements ClusterView {
  readonly #earlier = new Map<string, readonly ProxiedService[]>();

  constructor(private readonly current: ClusterView) {}

  defer(network: string, earlier: readonly ProxiedService[]): void {
    if (!this.#earlier.has(network)) this.#earlier.set(network, earlier);
  }

  isDeferred(network: string): boolean {
    return this.#earlier.has(network);
  }

  catchUp(): void {
    this.#earlier.clear();
  }

  servicesOn(network: string): readonly ProxiedService[] {
    return this.#earlier.get(network) ?? this.current.servicesOn(network);
  }

  networkOf: ClusterView['networkOf'] = (attachment) => this.current.networkOf(attachment);

  isDmz: ClusterView['isDmz'] = (namespace) => this.current.isDmz(namespace);
}
