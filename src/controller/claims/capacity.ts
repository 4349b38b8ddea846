import { bitsPerSecond, formatBandwidth } from '../../model/api/bandwidth';
import { Label, MANAGER } from '../../model/api/names';
import { matches, type Labels } from '../../model/selector';
import {
  oldestFirst,
  type CachedBalancer,
  type CachedClass,
  classOf,
  bandwidthOf,
} from '../caches/custom-resources';
import type { Demand } from './share-requests';
import { MAX_BALANCER_PORTS } from './port-grants';
import type { World } from './allocator-input';
import type { Problem } from '../../model/problem';

/** A failover announces every address of the balancer, and takes longer the more there are. */
const MAX_SHARES = 256;
export const MANAGED_BY = 'app.kubernetes.io/managed-by';

/** A balancer's capacity, and what is promised of it. */
export interface Room {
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

export type Placement = { readonly room: Room } | { readonly fault: Problem };

/** All balancers, for one round of decisions. */
export class Capacity {
  readonly rooms: Room[];

  constructor({ balancers, classes }: World) {
    this.rooms = oldestFirst(balancers).map((balancer) => {
      const { name, labels, spec, deleting } = balancer;
      const ofClass = classOf(balancer, classes);
      const [bandwidth, open] = [bandwidthOf(balancer, ofClass), ofClass !== undefined && !deleting];
      return { name, className: spec.className, labels, balancer, bandwidth, open, ...EMPTY };
    });
  }

  /** The best fit, or failing that a new balancer. Nothing is promised until `reserve`. */
  find(demand: Demand, ofClass: CachedClass, ports: number): Placement {
    const { balancerName, selector = [], bandwidth } = demand;
    const siblings = this.rooms.filter((room) => room.className === ofClass.name);
    const isWanted = (room: Room): boolean =>
      (balancerName === undefined || room.name === balancerName) && matches(selector, room.labels);
    const wanted = siblings.filter((room) => room.open && isWanted(room));
    const [best] = wanted
      .filter((room) => bandwidth <= spareOf(room) && room.shares < MAX_SHARES)
      .filter((room) => room.ports + Math.max(1, ports) <= MAX_BALANCER_PORTS)
      .sort((a, b) => spareOf(a) - spareOf(b));
    if (best) return { room: best };

    const fresh = this.#provisioned(ofClass);
    if (balancerName !== undefined || !isWanted(fresh))
      return { fault: wanted.length > 0 ? noCapacity(demand, 'that the claim picks') : notFound(demand) };
    if (siblings.length >= ofClass.spec.maxLoadBalancers) {
      const limit = `of class ${ofClass.name}, whose maxLoadBalancers is ${ofClass.spec.maxLoadBalancers},`;
      return { fault: noCapacity(demand, limit) };
    }
    if (bandwidth <= fresh.bandwidth) return { room: fresh };
    const size = `of class ${ofClass.name}, which provisions them with ${formatBandwidth(fresh.bandwidth)},`;
    return { fault: noCapacity(demand, size) };
  }

  reserve(room: Room, bandwidth: number, ports: number): void {
    if (!this.rooms.includes(room)) this.rooms.push(room);
    room.reserved += bandwidth;
    room.shares++;
    room.ports += ports;
  }

  /** Its name isn't random, so that a create that is repeated is refused as a duplicate. */
  #provisioned({ name: className, spec }: CachedClass): Room {
    const names = new Set(this.rooms.map((room) => room.name));
    let serial = 1;
    while (names.has(`${className}-${serial}`)) serial++;
    const labels = { [Label.Class]: className, [MANAGED_BY]: MANAGER };
    const bandwidth = bitsPerSecond(spec.bandwidth);
    return { name: `${className}-${serial}`, className, labels, bandwidth, open: true, ...EMPTY };
  }
}

export function spareOf({ bandwidth, reserved }: Room): number {
  return Math.max(0, bandwidth - reserved);
}

export function noCapacity({ bandwidth }: Demand, which: string): Problem {
  return {
    reason: 'NoCapacity',
    cause: `No load balancer ${which} has room${bandwidth > 0 ? ` for ${formatBandwidth(bandwidth)}` : ''}`,
    cure: 'Ask for less bandwidth or fewer ports, wait for another claim to go, or have an administrator add capacity',
  };
}

function notFound({ className, balancerName }: Demand): Problem {
  const named = balancerName === undefined ? '' : ` named ${balancerName}`;
  return {
    reason: 'LoadBalancerNotFound',
    cause: `Class ${className} has no load balancer${named} that the claim can bind to`,
    cure: 'Correct spec.loadBalancerName or spec.selector, or have an administrator create one',
    mayBeTransient: true,
  };
}
