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
import { poolStatus, type PoolUsage, readPools, usageOf } from './addresses/pools';
import { AddressSpace } from './addresses/address-space';
import type { CustomResource, Cached } from '../caches/custom-resources';
import { oldestFirst } from '../../model/oldest-first';
import { trueUnless, type StatusUpdate } from '../status-writer';
import { planBalancers, type BalancerPlan } from './balancer-plan';
import { ShareBinder } from './binder';
import { CapacityTracker } from './capacity';
import { claimStatus } from './claim-status';
import { classProblem } from './class-status';
import { claimShareRequest, type ShareRequest } from './share-requests';
import { limitExternalIPs } from './external-ip-limits';
import { planAllocations, reservedAddresses, type AllocationPlan } from './addresses/allocation-plan';
import { problemsByService } from './service-problems';
import { composeShares } from './shares';
import { readPortRequests, type PortRequest } from './port-requests';
import type { AllocatorInput } from './allocator-input';
import { claimKeyOf } from '../../diagnosis/exposure';
import type { Problem } from '../../model/problem';

export interface PlannedStatus<T extends CustomResource> {
  readonly object: Cached<T>;
  readonly update: StatusUpdate<T>;
  readonly problem?: Problem;
}

/** One round's writes. None depends on another, so they may be made in any order, or only some of them. */
export interface AllocatorPlan extends AllocationPlan {
  readonly provision: readonly Draft<LoadBalancer>[];
  readonly balancers: readonly BalancerPlan[];
  readonly claims: readonly PlannedStatus<LoadBalancerClaim>[];
  readonly pools: readonly (PlannedStatus<AddressPool> & { readonly usage: readonly PoolUsage[] })[];
  readonly classes: readonly PlannedStatus<LoadBalancerClass>[];
  /** For each Service that asks to be reached from outside, by its key. */
  readonly serviceProblems: ReadonlyMap<string, readonly Problem[]>;
  /** For asking which families the pools offer. */
  readonly space: AddressSpace;
}

/** `writeRefusal` is why the last round's writes were refused, which those who wait on them are told. */
export function plan(input: AllocatorInput, writeRefusal?: Problem): AllocatorPlan {
  const pools = readPools(input);
  const allocations = input.allocations ?? [];
  const inShares = input.balancers
    .flatMap(({ status }) => status.shares ?? [])
    .flatMap((each) => each.addresses);
  const inUse = new Set([...parseAddresses(inShares), ...input.answered]);
  const unavailable = new Set([
    ...allocations.map((allocation) => allocation.address),
    ...inUse,
    ...reservedAddresses(input, pools),
  ]);
  const space = new AddressSpace(pools, (name) => input.namespaces.get(name)?.labels, new Set(unavailable));
  const tracker = new CapacityTracker(input);

  const portRequests = limitExternalIPs(readPortRequests(input), input);
  const byShare = new Map<string, PortRequest[]>();
  for (const request of portRequests)
    if ('shareRequest' in request) append(byShare, request.shareRequest.id, request);
  const named = new Set(input.services.filter((each) => each.exposure?.balancer?.claim).map(claimKeyOf));
  const claims = oldestFirst(input.claims.values());
  const shareRequests = new Map<string, ShareRequest>();
  for (const claim of claims)
    if (!claim.deleting || named.has(keyOf(claim))) shareRequests.set(claim.uid, claimShareRequest(claim));
  for (const request of portRequests)
    if ('shareRequest' in request && request.shareRequest.type !== 'LoadBalancer')
      shareRequests.set(request.shareRequest.id, request.shareRequest);

  const bindings = new ShareBinder(input, space, tracker, byShare)
    .bind([...shareRequests.values()])
    .map((binding) => (binding.present || binding.problem ? binding : { ...binding, problem: writeRefusal }));
  const byId = new Map(bindings.map((binding) => [binding.shareRequest.id, binding]));
  const { byBalancer, refused } = composeShares(bindings, byShare);
  const given = allocations.filter((allocation) => allocation.ours).map((allocation) => allocation.address);

  return {
    ...planAllocations(allocations, byId, inUse),
    provision: tracker.capacities
      .filter((capacity) => !capacity.balancer)
      .map(({ name, labels, className }) => ({
        metadata: { name, labels },
        spec: { className, bandwidth: input.classes.get(className)?.spec.bandwidth },
      })),
    balancers: planBalancers(input, tracker.capacities, byBalancer),
    claims: claims.map((object) => {
      const binding = byId.get(object.uid);
      const [portProblem] = (byShare.get(object.uid) ?? []).flatMap((request) => refused.get(request) ?? []);
      const update = {
        blocksDeletion: named.has(keyOf(object)),
        ...(binding && claimStatus(object, binding, portProblem)),
      };
      return { object, update, problem: binding?.problem };
    }),
    pools: pools.map((pool) => {
      const usage = usageOf(pool, given, [...unavailable]);
      return { ...pool, usage, update: poolStatus(pool, pools, given, usage) };
    }),
    classes: [...input.classes.values()].map((object) => {
      const problem = classProblem(object, pools, input);
      return { object, update: { conditions: [trueUnless('Ready', 'Usable', problem)] }, problem };
    }),
    serviceProblems: problemsByService(input, portRequests, byId, refused),
    space,
  };
}
