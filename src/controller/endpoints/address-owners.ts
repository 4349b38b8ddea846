import { isDeepStrictEqual } from 'node:util';
import type { AddressOwners } from '../../diagnosis/reported/judge';
import type { Store } from '../../kube/store';
import type { NamedAddress } from '../../model/api/pod-address';
import { type Address, parseAddresses } from '../../model/net/address';
import type { BalancerCaches } from '../caches/balancer-caches';
import { attachmentLookupOf } from '../caches/attachment-lookup';
import type { ControllerCaches } from '../caches/caches';

export interface OwnerHandlers {
  /** Any address may have changed hands. */
  all(): void;
  addresses(addresses: readonly Address[]): void;
  /** Its PodAddress has changed. */
  allocated(address: NamedAddress): void;
}

/** Answers from the caches whom an address belongs to, and tells `changed` when an answer may differ. */
export function followAddressOwners(
  caches: ControllerCaches,
  { pools, classes, serviceCIDRs }: BalancerCaches,
  changed: OwnerHandlers,
): AddressOwners {
  const followAll = <T extends object>(store: Store<T>, partOf: (value: T) => unknown): void =>
    store.onChange((before, after) => {
      if (!isDeepStrictEqual(before && partOf(before), after && partOf(after))) changed.all();
    });
  const followEach = <T extends object>(
    store: Store<T>,
    addressesOf: (value: T) => readonly Address[],
  ): void =>
    store.onChange((before, after) =>
      changed.addresses([before, after].flatMap((value) => (value ? addressesOf(value) : []))),
    );
  caches.onNetworksChange(() => changed.all());
  followAll(caches.attachments, (attachment) => attachment);
  followAll(caches.agentLeases, ({ globalNamespaces }) => globalNamespaces);
  followAll(pools, ({ spec }) => spec);
  followAll(classes, ({ spec }) => spec);
  followAll(serviceCIDRs, ({ prefixes }) => prefixes);
  caches.podAddresses.onChange((before, after) => {
    const named = after ?? before;
    if (named) changed.allocated(named);
  });
  followEach(caches.nodes, ({ addresses }) => addresses);
  followEach(caches.services, ({ clusterIPs }) => parseAddresses(clusterIPs));

  const nodes = caches.nodes.index(({ addresses }) => addresses);
  const services = caches.services.index(({ clusterIPs }) => parseAddresses(clusterIPs));
  return {
    ...attachmentLookupOf(caches),
    attachments: () => caches.attachments.entries(),
    pools: () => pools.values(),
    classes: () => classes.values(),
    serviceCIDRs: () => serviceCIDRs.values().flatMap(({ prefixes }) => prefixes),
    podAddress: (name) => caches.podAddresses.get(name),
    isNodeAddress: (address) => nodes.get(address).size > 0,
    isClusterIP: (address) => services.get(address).size > 0,
  };
}
