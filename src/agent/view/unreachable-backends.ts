import type { Address } from '../../model/net/address';
import type { NetworkAddress } from '../../state/snapshot-format';

const NONE: ReadonlySet<Address> = new Set();

/** The backends that don't answer this node's pods, by network. */
export class UnreachableBackends {
  readonly #byNetwork = new Map<string, Set<Address>>();
  readonly #handlers: ((services: readonly string[]) => void)[] = [];

  /** Called with the Services whose choice of backends may change. */
  onChange(handler: (services: readonly string[]) => void): void {
    this.#handlers.push(handler);
  }

  on(network: string): ReadonlySet<Address> {
    return this.#byNetwork.get(network) ?? NONE;
  }

  /** On any network. */
  has(address: Address): boolean {
    return [...this.#byNetwork.values()].some((addresses) => addresses.has(address));
  }

  get size(): number {
    return [...this.#byNetwork.values()].reduce((sum, { size }) => sum + size, 0);
  }

  list(): NetworkAddress[] {
    return [...this.#byNetwork].flatMap(([network, addresses]) =>
      [...addresses].map((address) => ({ network, address })),
    );
  }

  /** `services` are those that have the backend. */
  set(network: string, address: Address, isUnreachable: boolean, services: readonly string[]): void {
    const addresses = this.#byNetwork.get(network) ?? new Set();
    if (isUnreachable) addresses.add(address);
    else addresses.delete(address);
    if (addresses.size > 0) this.#byNetwork.set(network, addresses);
    else this.#byNetwork.delete(network);
    for (const handler of this.#handlers) handler(services);
  }
}
