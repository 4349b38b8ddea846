import type { LoadBalancer } from '../../kube/objects';
import { type Address, FAMILIES, formatAddress, ofFamily, parseAddresses } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { BalancerStatus, Share } from '../../model/api/balancer';
import { formatBandwidth } from '../../model/api/bandwidth';
import { MANAGER } from '../../model/api/names';
import { attachmentOf, type CachedBalancer, type CachedClass, classOf } from '../caches/custom-resources';
import type { StatusUpdate } from '../status-writer';
import { MANAGED_BY, type BalancerCapacity } from './capacity';
import type { AllocatorInput } from './allocator-input';

const MAX_ROUTER_ID = 255;

export interface BalancerPlan {
  readonly balancer: CachedBalancer;
  readonly update: StatusUpdate<LoadBalancer>;
  /** When it is to be deleted, if it stays idle. */
  readonly reclaimAtMs?: number;
}

export function planBalancers(
  input: AllocatorInput,
  capacities: readonly BalancerCapacity[],
  sharesByBalancer: ReadonlyMap<BalancerCapacity, readonly Share[]>,
): BalancerPlan[] {
  const routerIDs = assignRouterIDs(
    input,
    capacities.flatMap((capacity) => capacity.balancer ?? []),
  );
  return capacities.flatMap((capacity) => {
    const { balancer } = capacity;
    if (!balancer) return [];
    const ofClass = classOf(balancer, input.classes);
    const shares = sharesByBalancer.get(capacity) ?? [];
    const { reclaimAtMs, ...idleness } = idlenessOf(balancer, ofClass, capacity.shares === 0, input.nowMs);
    const status = {
      ...(ofClass && {
        network: ofClass.spec.network,
        routers: routersOf(ofClass, input).map(formatAddress),
      }),
      ...idleness,
      routerID: routerIDs.get(balancer),
      allocated: formatBandwidth(shares.reduce((sum, share) => sum + share.bandwidth, 0)),
      sharedAddresses: shares.flatMap((share) => (share.type === 'NodePort' ? share.addresses : [])),
      shares,
    };
    return {
      balancer,
      update: { blocksDeletion: !balancer.deleting || shares.length > 0, status },
      reclaimAtMs,
    };
  });
}

function idlenessOf(
  { labels, deleting, status }: CachedBalancer,
  ofClass: CachedClass | undefined,
  idle: boolean,
  nowMs: number,
): Pick<BalancerStatus, 'idleSince' | 'reclaimPolicy'> & { reclaimAtMs?: number } {
  const reclaimPolicy = labels[MANAGED_BY] === MANAGER ? (ofClass?.spec ?? status).reclaimPolicy : undefined;
  const idleSince = idle ? (status.idleSince ?? new Date(nowMs).toISOString()) : undefined;
  if (idleSince === undefined || reclaimPolicy !== 'Delete' || deleting) return { idleSince, reclaimPolicy };
  // Without its class no claim can come, so there is nothing to wait for.
  return {
    idleSince,
    reclaimPolicy,
    reclaimAtMs: Date.parse(idleSince) + (ofClass?.spec.idleSeconds ?? 0) * 1000,
  };
}

export function routersOf(ofClass: CachedClass, { attachments }: AllocatorInput): Address[] {
  const known = [
    ...parseAddresses(ofClass.spec.gateway.router?.split(/, ?/)),
    ...(attachments.get(attachmentOf(ofClass))?.ipam.gateways ?? []),
  ];
  return FAMILIES.flatMap((family) => ofFamily(known, family) ?? []);
}

/** Each keeps its own, unless an older one has it too. They count down, as a site's routers tend to count up. */
function assignRouterIDs(
  input: AllocatorInput,
  balancers: readonly CachedBalancer[],
): Map<CachedBalancer, number> {
  const assigned = new Map<CachedBalancer, number>();
  const used = new Set<string>();
  const assign = (balancer: CachedBalancer, id: number | undefined): void => {
    const network = balancer.status.network ?? classOf(balancer, input.classes)?.spec.network;
    if (network === undefined || id === undefined) return;
    const key = `${input.networks.keyOf(network as AttachmentName)} ${id}`;
    if (!used.has(key)) assigned.set(balancer, id);
    used.add(key);
  };
  for (const balancer of balancers) assign(balancer, balancer.status.routerID);
  for (const balancer of balancers)
    for (let id = MAX_ROUTER_ID; id > 0 && !assigned.has(balancer); id--) assign(balancer, id);
  return assigned;
}
