import type { NodeView } from '../../proxy/node-view';
import type { ProxiedService } from '../../proxy/services/service';

/**
 * One sandbox's view of the cluster. While a large change to a network waits for its turn, the view has that
 * network's Services as they were, and the sandbox can take other networks' changes at once.
 */
export class DeferredView implements NodeView {
  readonly #earlier = new Map<string, readonly ProxiedService[]>();

  constructor(private readonly current: NodeView) {}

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

  get policy(): NodeView['policy'] {
    return this.current.policy;
  }

  networkOf: NodeView['networkOf'] = (attachment) => this.current.networkOf(attachment);

  isDmz: NodeView['isDmz'] = (namespace) => this.current.isDmz(namespace);
  returnGatewaysOf: NodeView['returnGatewaysOf'] = (namespace) => this.current.returnGatewaysOf(namespace);
  gatewayConfigOf: NodeView['gatewayConfigOf'] = (pod) => this.current.gatewayConfigOf(pod);
}
