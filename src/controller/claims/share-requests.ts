import { keyOf } from '../../kube/objects';
import { formatAddress, parseAddresses, type Address, type Family } from '../../model/net/address';
import type { ShareType } from '../../model/api/balancer';
import { bitsPerSecond } from '../../model/api/bandwidth';
import { fromLabelSelector, type Selector } from '../../model/selector';
import type { AddressRequest } from './addresses/choose-addresses';
import type { ParentRef } from '../caches/address-allocations';
import type { CachedClaim, CachedClass } from '../caches/custom-resources';

/** Asks for one share of a balancer: its addresses and bandwidth. */
export interface ShareRequest extends AddressRequest {
  readonly id: string;
  readonly type: ShareType;
  readonly claim?: string;
  /** Whose addresses they are. */
  readonly parent: ParentRef;
  /** Absent if all share it. */
  readonly namespace?: string;
  readonly className: string;
  readonly bandwidth: number;
  readonly balancerName?: string;
  readonly selector?: Selector;
  /** Its users may have written its addresses down, so it keeps them while it is without a balancer. */
  readonly established: boolean;
}

export function claimShareRequest(claim: CachedClaim): ShareRequest {
  const { namespace, name, uid, spec, status } = claim;
  return {
    id: uid,
    type: 'LoadBalancer',
    claim: keyOf(claim),
    parent: { group: 'byway.dev', resource: 'loadbalancerclaims', namespace, name },
    namespace,
    className: spec.className,
    bandwidth: bitsPerSecond(spec.bandwidth),
    balancerName: spec.loadBalancerName,
    selector: fromLabelSelector(spec.selector),
    families: spec.ipFamilies,
    addresses: parseAddresses(spec.addresses),
    established: status.addresses !== undefined,
  };
}

/** One for each family, so that a network without addresses of one still serves the other. */
export function nodePortShareRequest({ name, uid }: CachedClass, family: Family): ShareRequest {
  return {
    id: `${uid}/${family}`,
    type: 'NodePort',
    parent: { group: 'byway.dev', resource: 'loadbalancerclasses', name },
    className: name,
    bandwidth: 0,
    families: [family],
    addresses: [],
    established: true,
  };
}

/** The address is the namespace's, whose Services may share it on different ports. */
export function externalIPShareRequest(
  { name, spec }: CachedClass,
  namespace: { readonly name: string; readonly uid: string },
  address: Address,
): ShareRequest {
  return {
    id: `${namespace.uid}/${spec.network}/${formatAddress(address)}`,
    type: 'ExternalIP',
    parent: { resource: 'namespaces', name: namespace.name },
    namespace: namespace.name,
    className: name,
    bandwidth: 0,
    addresses: [address],
    established: false,
  };
}
