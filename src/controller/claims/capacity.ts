import { bitsPerSecond, formatBandwidth } from '../../model/api/bandwidth';
import { Label, MANAGER } from '../../model/api/names';
import { matches, type Labels } from '../../model/selector';
import { type CachedBalancer, type CachedClass, classOf, bandwidthOf } from '../caches/custom-resources';
import { oldestFirst } from '../../model/oldest-first';
import type { ShareRequest } from './share-requests';
import { MAX_BALANCER_PORTS } from './port-grants';
import type { AllocatorInput } from './allocator-input';
import type { Problem } from '../../model/problem';

/** A failover announces every address of the balancer, and takes longer the more there are. */
const MAX_SHARES = 256;
export const MANAGED_BY = 'app.kubernetes.io/managed-by';

/** A balancer's capacity, and what is promised of it. */
export interface BalancerCapacity {
  readonly name: string;
  readonly className: string;
  readonly labels: Labels;
  /** Absent: it is yet to be provisioned. */
  readonly balancer?: CachedBalancer;
  readonly bandwidth: number;
  readonly open: boolean;
  reserved: number;
  shares: number;
  ports: number;
}

const EMPTY = { reserved: 0, shares: 0, ports: 0 };

export type CapacityResult = { readonly capacity: BalancerCapacity } | { readonly problem: Problem };

/** All balancers, for one round of decisions. */
export class CapacityTracker {
  readonly capacities: BalancerCapacity[];

  constructor({ balancers, classes }: AllocatorInput) {
    this.capacities = oldestFirst(balancers).map((balancer) => {
      const { name, labels, spec, deleting } = balancer;
      const ofClass = classOf(balancer, classes);
      const [bandwidth, open] = [bandwidthOf(balancer, ofClass), ofClass !== undefined && !deleting];
      return { name, className: spec.className, labels, balancer, bandwidth, open, ...EMPTY };
    });
  }

  /** The best fit, or failing that a new balancer. Nothing is promised until `reserve`. */
  find(shareRequest: ShareRequest, ofClass: CachedClass, ports: number): CapacityResult {
    const { balancerName, selector = [], bandwidth } = shareRequest;
    const siblings = this.capacities.filter((capacity) => capacity.className === ofClass.name);
    const isWanted = (capacity: BalancerCapacity): boolean =>
      (balancerName === undefined || capacity.name === balancerName) && matches(selector, capacity.labels);
    const wanted = siblings.filter((capacity) => capacity.open && isWanted(capacity));
    const [best] = wanted
      .filter((capacity) => bandwidth <= spareOf(capacity) && capacity.shares < MAX_SHARES)
      .filter((capacity) => capacity.ports + Math.max(1, ports) <= MAX_BALANCER_PORTS)
      .sort((a, b) => spareOf(a) - spareOf(b));
    if (best) return { capacity: best };

    const fresh = this.#provisioned(ofClass);
    if (balancerName !== undefined || !isWanted(fresh))
      return {
        problem:
          wanted.length > 0 ? noCapacity(shareRequest, 'that the claim picks') : notFound(shareRequest),
      };
    if (siblings.length >= ofClass.spec.maxLoadBalancers) {
      const limit = `of class ${ofClass.name}, whose maxLoadBalancers is ${ofClass.spec.maxLoadBalancers},`;
      return { problem: noCapacity(shareRequest, limit) };
    }
    if (bandwidth <= fresh.bandwidth) return { capacity: fresh };
    const size = `of class ${ofClass.name}, which provisions them with ${formatBandwidth(fresh.bandwidth)},`;
    return { problem: noCapacity(shareRequest, size) };
  }

  reserve(capacity: BalancerCapacity, bandwidth: number, ports: number): void {
    if (!this.capacities.includes(capacity)) this.capacities.push(capacity);
    capacity.reserved += bandwidth;
    capacity.shares++;
    capacity.ports += ports;
  }

  /** Its name isn't random, so that a create that is repeated is refused as a duplicate. */
  #provisioned({ name: className, spec }: CachedClass): BalancerCapacity {
    const names = new Set(this.capacities.map((capacity) => capacity.name));
    let serial = 1;
    while (names.has(`${className}-${serial}`)) serial++;
    const labels = { [Label.Class]: className, [MANAGED_BY]: MANAGER };
    const bandwidth = bitsPerSecond(spec.bandwidth);
    return { name: `${className}-${serial}`, className, labels, bandwidth, open: true, ...EMPTY };
  }
}

export function spareOf({ bandwidth, reserved }: BalancerCapacity): number {
  return Math.max(0, bandwidth - reserved);
}

export function noCapacity({ bandwidth }: ShareRequest, which: string): Problem {
  return {
    reason: 'NoCapacity',
    cause: `No load balancer ${which} has room${bandwidth > 0 ? ` for ${formatBandwidth(bandwidth)}` : ''}`,
    cure: 'Ask for less bandwidth or fewer ports, wait for another claim to go, or have an administrator add capacity',
  };
}

function notFound({ className, balancerName }: ShareRequest): Problem {
  const named = balancerName === undefined ? '' : ` named ${balancerName}`;
  return {
    reason: 'LoadBalancerNotFound',
    cause: `Class ${className} has no load balancer${named} that the claim can bind to`,
    cure: 'Correct spec.loadBalancerName or spec.selector, or have an administrator create one',
    mayBeTransient: true,
  };
}
