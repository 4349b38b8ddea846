import type { Draft, IPAddress } from '../../../kube/objects';
import { parseAddresses, type Address } from '../../../model/net/address';
import { draftLock, type Lock } from '../../caches/address-allocations';
import type { Pool } from './pools';
import { routersOf } from '../balancer-plan';
import type { Binding } from '../binder';
import { hostOf } from '../../caches/gateway-pods';
import { type World, attachmentsOn } from '../allocator-input';

export interface LockPlan {
  readonly lock: readonly Draft<IPAddress>[];
  readonly release: readonly Lock[];
}

/** An address that is `inService`, in a share or on a gateway, keeps its lock although nobody wants it. */
export function planLocks(
  locks: readonly Lock[],
  bindings: ReadonlyMap<string, Binding>,
  inService: ReadonlySet<Address>,
): LockPlan {
  const existing = new Set(locks.map((lock) => lock.address));
  const isWanted = ({ share = '', address }: Lock): boolean =>
    inService.has(address) || (bindings.get(share)?.locked.includes(address) ?? false);
  return {
    lock: [...bindings.values()].flatMap(({ demand, locked }) =>
      locked.filter((each) => !existing.has(each)).map((each) => draftLock(each, demand.id, demand.parent)),
    ),
    release: locks.filter((lock) => lock.ours && !lock.deleting && !isWanted(lock)),
  };
}

/** Routers and gateway pods have addresses that no IPAddress records. */
export function reservedAddresses(world: World, pools: readonly Pool[]): Address[] {
  const networks = [...new Set(pools.map((pool) => pool.network))];
  return [
    ...networks.flatMap((network) => attachmentsOn(world, network).flatMap(([, { ipam }]) => ipam.gateways)),
    ...[...world.classes.values()].flatMap((each) => [
      ...routersOf(each, world),
      ...(each.spec.gateway.addresses ?? []).flatMap(hostOf),
    ]),
    ...world.balancers.flatMap(({ status }) =>
      parseAddresses(status.members?.flatMap((each) => each.addresses)),
    ),
  ];
}
