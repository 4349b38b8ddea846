import { keyOf, type Draft, type IPAddress } from '../../kube/objects';
import type { AddressPool, LoadBalancerClaim, LoadBalancerClass } from '../../kube/objects';
import { familyOf, parseAddresses, parsePrefix, type Address } from '../../model/address';
import { draftLock, type Lock } from '../addresses/locks';
import { describePool, readPools, type Pool } from '../addresses/pools';
import { AddressSpace } from '../addresses/space';
import { oldestFirst, type AnyCustom, type Cached } from '../caches/custom';
import { unlessFault, type Update } from '../custom-writer';
import { claimKeyOf } from '../exposure/own-claim';
import { planBalancers, routersOf, type BalancerPlan } from './balancer-plan';
import { Binder, type Binding } from './binding';
import { Capacity, type Room } from './capacity';
import { describeClaim } from './claim-plan';
import { classFault } from './class-plan';
import { claimDemand, type Demand } from './demands';
import type { Fault } from './faults';
import { composeShares } from './shares';
import { readWishes, type PortWish, type Wish } from './wishes';
import { attachmentsOn, type World } from './world';

export interface Verdict<T extends AnyCustom> {
  readonly object: Cached<T>;
  readonly update: Update<T>;
  readonly fault?: Fault;
}

/** One round's writes. None depends on another, so they may be made in any order, or only some of them. */
export interface Plan {
  readonly lock: readonly Draft<IPAddress>[];
  readonly release: readonly Lock[];
  readonly provision: readonly Room[];
  readonly balancers: readonly BalancerPlan[];
  readonly claims: readonly Verdict<LoadBalancerClaim>[];
  readonly pools: readonly Verdict<AddressPool>[];
  readonly classes: readonly Verdict<LoadBalancerClass>[];
  /** For each Service that asks to be reached from outside, by its key. */
  readonly serviceFaults: ReadonlyMap<string, readonly Fault[]>;
  /** For asking which families the pools offer. */
  readonly space: AddressSpace;
}

/** `stalled` is why the last round's writes were refused, which those who wait on them are told. */
export function plan(world: World, stalled?: Fault): Plan {
  const pools = readPools(world);
  const locks = world.locks ?? [];
  const inShares = world.balancers
    .flatMap(({ status }) => status.shares ?? [])
    .flatMap((each) => each.addresses);
  const inService = new Set([...parseAddresses(inShares), ...world.answered]);
  const unavailable = new Set([
    ...locks.map((lock) => lock.address),
    ...inService,
    ...reserved(world, pools),
  ]);
  const space = new AddressSpace(pools, (name) => world.namespaces.get(name)?.labels, new Set(unavailable));
  const capacity = new Capacity(world);

  const wishes = readWishes(world);
  const byDemand = new Map<string, PortWish[]>();
  for (const wish of wishes)
    if ('demand' in wish) byDemand.set(wish.demand.id, [...(byDemand.get(wish.demand.id) ?? []), wish]);
  const named = new Set(world.services.filter((each) => each.exposure?.balancer?.claim).map(claimKeyOf));
  const claims = oldestFirst(world.claims.values());
  const demands = new Map<string, Demand>();
  for (const claim of claims)
    if (!claim.deleting || named.has(keyOf(claim))) demands.set(claim.uid, claimDemand(claim));
  for (const wish of wishes)
    if ('demand' in wish && wish.demand.type !== 'LoadBalancer') demands.set(wish.demand.id, wish.demand);

  const bindings = new Binder(world, space, capacity)
    .bind([...demands.values()])
    .map((binding) => (binding.present || binding.fault ? binding : { ...binding, fault: stalled }));
  const byId = new Map(bindings.map((binding) => [binding.demand.id, binding]));
  const { byRoom, refused } = composeShares(bindings, byDemand);
  const given = locks.filter((lock) => lock.ours).map((lock) => lock.address);

  return {
    ...planLocks(locks, byId, inService),
    provision: capacity.rooms.filter((room) => !room.balancer),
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

/** Routers and gateway pods have addresses that no IPAddress records. */
function reserved(world: World, pools: readonly Pool[]): Address[] {
  const networks = [...new Set(pools.map((pool) => pool.network))];
  return [
    ...networks.flatMap((network) => attachmentsOn(world, network).flatMap(([, { ipam }]) => ipam.gateways)),
    ...[...world.classes.values()].flatMap((each) => [
      ...routersOf(each, world),
      ...(each.spec.gateway.addresses ?? []).flatMap((text) => parsePrefix(text)?.address ?? []),
    ]),
    ...world.balancers.flatMap(({ status }) =>
      parseAddresses(status.members?.flatMap((each) => each.addresses)),
    ),
  ];
}

function planLocks(
  locks: readonly Lock[],
  bindings: ReadonlyMap<string, Binding>,
  inService: ReadonlySet<Address>,
): Pick<Plan, 'lock' | 'release'> {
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

function faultsByService(
  { services }: World,
  wishes: readonly Wish[],
  bindings: ReadonlyMap<string, Binding>,
  refused: ReadonlyMap<PortWish, Fault>,
): Map<string, Fault[]> {
  const faults = new Map(services.map((service): [string, Fault[]] => [keyOf(service), []]));
  for (const wish of wishes) {
    const binding = 'demand' in wish ? bindings.get(wish.demand.id) : undefined;
    const fault =
      'fault' in wish ? wish.fault : (refused.get(wish) ?? binding?.fault ?? noCommonFamily(wish, binding));
    if (fault) faults.get(keyOf(wish.service))?.push(fault);
  }
  return faults;
}

function noCommonFamily({ service }: PortWish, binding: Binding | undefined): Fault | undefined {
  const families = binding?.locked.map(familyOf) ?? [];
  const lacking = service.families.filter((family) => !families.includes(family));
  const needed = service.exposure?.needsBothFamilies ? 1 : service.families.length;
  if (binding?.demand.type !== 'LoadBalancer' || lacking.length < needed) return undefined;
  return {
    reason: 'FamilyMismatch',
    cause: `The Service's claim has no ${lacking.join(' or ')} address`,
    cure: "Add the family to the claim's spec.ipFamilies",
  };
}
