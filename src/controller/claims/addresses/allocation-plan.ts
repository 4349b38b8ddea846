import type { Draft, IPAddress } from '../../../kube/objects';
import { parseAddresses, type Address } from '../../../model/net/address';
import { draftAllocation, type AddressAllocation } from '../../caches/address-allocations';
import type { Pool } from './pools';
import { routersOf } from '../balancer-plan';
import type { Binding } from '../binder';
import { hostOf } from '../../caches/gateway-pods';
import { type AllocatorInput, attachmentsOn } from '../allocator-input';

export interface AllocationPlan {
  readonly allocate: readonly Draft<IPAddress>[];
  readonly release: readonly AddressAllocation[];
}

/** An address that is `inUse`, in a share or on a gateway, stays allocated although nobody wants it. */
export function planAllocations(
  allocations: readonly AddressAllocation[],
  bindings: ReadonlyMap<string, Binding>,
  inUse: ReadonlySet<Address>,
): AllocationPlan {
  const existing = new Set(allocations.map((allocation) => allocation.address));
  const isWanted = ({ share = '', address }: AddressAllocation): boolean =>
    inUse.has(address) || (bindings.get(share)?.allocated.includes(address) ?? false);
  return {
    allocate: [...bindings.values()].flatMap(({ shareRequest, allocated }) =>
      allocated
        .filter((each) => !existing.has(each))
        .map((each) => draftAllocation(each, shareRequest.id, shareRequest.parent)),
    ),
    release: allocations.filter(
      (allocation) => allocation.ours && !allocation.deleting && !isWanted(allocation),
    ),
  };
}

/** Routers and pods have addresses that no IPAddress records. A pod keeps its own when its range is narrowed. */
export function reservedAddresses(input: AllocatorInput, pools: readonly Pool[]): Address[] {
  const networks = [...new Set(pools.map((pool) => pool.network))];
  const ipams = networks.flatMap((network) => attachmentsOn(input, network).map(([, { ipam }]) => ipam));
  const networkNames = new Set(ipams.map(({ networkName }) => networkName));
  return [
    ...ipams.flatMap(({ gateways }) => gateways),
    ...input.podAddresses.flatMap(({ networkName, address }) =>
      networkNames.has(networkName) ? address : [],
    ),
    ...[...input.classes.values()].flatMap((each) => [
      ...routersOf(each, input),
      ...(each.spec.gateway.addresses ?? []).flatMap(hostOf),
    ]),
    ...input.balancers.flatMap(({ status }) =>
      parseAddresses(status.members?.flatMap((each) => each.addresses)),
    ),
  ];
}
