import {
  type AddressPool,
  type Draft,
  keyOf,
  type LoadBalancer,
  type LoadBalancerClaim,
  type LoadBalancerClass,
} from '../../kube/objects';
import { parseAddresses } from '../../model/net/address';
import { append } from '../../model/groups';
import { describePool, readPools } from './addresses/pools';
import { AddressSpace } from './addresses/address-space';
import { oldestFirst, type AnyCustom, type Cached } from '../caches/custom-resources';
import { unlessFault, type Update } from '../status-writer';
import { planBalancers, type BalancerPlan } from './balancer-plan';
import { Binder } from './binder';
import { Capacity } from './capacity';
import { describeClaim } from './claim-status';
import { classFault } from './class-status';
import { claimDemand, type Demand } from './share-requests';
import { limitExternalIPs } from './external-ip-limits';
import { planLocks, reservedAddresses, type LockPlan } from './addresses/allocation-plan';
import { faultsByService } from './service-problems';
import { composeShares } from './shares';
import { readWishes, type PortWish } from './port-requests';
import type { World } from './allocator-input';
import { claimKeyOf } from '../../diagnosis/exposure';
import type { Problem } from '../../model/problem';

export interface Verdict<T extends AnyCustom> {
  readonly object: Cached<T>;
  readonly update: Update<T>;
  readonly fault?: Problem;
}

/** One round's writes. None depends on another, so they may be made in any order, or only some of them. */
export interface Plan extends LockPlan {
  readonly provision: readonly Draft<LoadBalancer>[];
  readonly balancers: readonly BalancerPlan[];
  readonly claims: readonly Verdict<LoadBalancerClaim>[];
  readonly pools: readonly Verdict<AddressPool>[];
  readonly classes: readonly Verdict<LoadBalancerClass>[];
  /** For each Service that asks to be reached from outside, by its key. */
  readonly serviceFaults: ReadonlyMap<string, readonly Problem[]>;
  /** For asking which families the pools offer. */
  readonly space: AddressSpace;
}

/** `stalled` is why the last round's writes were refused, which those who wait on them are told. */
export function plan(world: World, stalled?: Problem): Plan {
  const pools = readPools(world);
  const locks = world.locks ?? [];
  const inShares = world.balancers
    .flatMap(({ status }) => status.shares ?? [])
    .flatMap((each) => each.addresses);
  const inService = new Set([...parseAddresses(inShares), ...world.answered]);
  const unavailable = new Set([
    ...locks.map((lock) => lock.address),
    ...inService,
    ...reservedAddresses(world, pools),
  ]);
  const space = new AddressSpace(pools, (name) => world.namespaces.get(name)?.labels, new Set(unavailable));
  const capacity = new Capacity(world);

  const wishes = limitExternalIPs(readWishes(world), world);
  const byDemand = new Map<string, PortWish[]>();
  for (const wish of wishes) if ('demand' in wish) append(byDemand, wish.demand.id, wish);
  const named = new Set(world.services.filter((each) => each.exposure?.balancer?.claim).map(claimKeyOf));
  const claims = oldestFirst(world.claims.values());
  const demands = new Map<string, Demand>();
  for (const claim of claims)
    if (!claim.deleting || named.has(keyOf(claim))) demands.set(claim.uid, claimDemand(claim));
  for (const wish of wishes)
    if ('demand' in wish && wish.demand.type !== 'LoadBalancer') demands.set(wish.demand.id, wish.demand);

  const bindings = new Binder(world, space, capacity, byDemand)
    .bind([...demands.values()])
    .map((binding) => (binding.present || binding.fault ? binding : { ...binding, fault: stalled }));
  const byId = new Map(bindings.map((binding) => [binding.demand.id, binding]));
  const { byRoom, refused } = composeShares(bindings, byDemand);
  const given = locks.filter((lock) => lock.ours).map((lock) => lock.address);

  return {
    ...planLocks(locks, byId, inService),
    provision: capacity.rooms
      .filter((room) => !room.balancer)
      .map(({ name, labels, className }) => ({
        metadata: { name, labels },
        spec: { className, bandwidth: world.classes.get(className)?.spec.bandwidth },
      })),
    balancers: planBalancers(world, capacity.rooms, byRoom),
    claims: claims.map((object) => {
      const binding = byId.get(object.uid);
      const [portFault] = (byDemand.get(object.uid) ?? []).flatMap((wish) => refused.get(wish) ?? []);
      const update = {
        guarded: named.has(keyOf(object)),
        ...(binding && describeClaim(object, binding, portFault)),
      };
      return { object, update, fault: binding?.fault };
    }),
    pools: pools.map((pool) => ({ ...pool, update: describePool(pool, pools, given, [...unavailable]) })),
    classes: [...world.classes.values()].map((object) => {
      const fault = classFault(object, pools, world);
      return { object, update: { conditions: [unlessFault('Ready', 'Usable', fault)] }, fault };
    }),
    serviceFaults: faultsByService(world, wishes, byId, refused),
    space,
  };
}
