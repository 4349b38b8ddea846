import { append } from '../../model/groups';
import type { Address } from '../../model/net/address';
import type { AgentContext } from '../context';

/** Finds a backend's Services. It is built at the first question after a change, so it costs nothing while none is asked. */
export class BackendIndex {
  #byNetwork: Map<string, Map<Address, string[]>> | undefined;

  constructor(private readonly context: Pick<AgentContext, 'caches' | 'serviceCache'>) {
    const { services, slices, podNetworks, namespaces } = context.caches;
    for (const source of [services, slices, podNetworks, namespaces, context.serviceCache])
      source.onChange(() => (this.#byNetwork = undefined));
  }

  servicesAt(network: string, address: Address): readonly string[] {
    return (this.#byNetwork ??= this.#build()).get(network)?.get(address) ?? [];
  }

  #build(): Map<string, Map<Address, string[]>> {
    const { caches, serviceCache } = this.context;
    const byNetwork = new Map<string, Map<Address, string[]>>();
    for (const [key, spec] of caches.services.entries()) {
      if (serviceCache.isRefused(spec)) continue;
      const network = serviceCache.networkOf(spec.attachment);
      const byAddress = byNetwork.get(network) ?? new Map<Address, string[]>();
      byNetwork.set(network, byAddress);
      for (const { backends } of serviceCache.slicesByService.get(key))
        for (const { address } of backends) append(byAddress, address, key);
    }
    return byNetwork;
  }
}
