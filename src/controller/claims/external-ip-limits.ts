import type { ServiceInfo } from '../../diagnosis/objects/service';
import type { PortWish, Wish } from './port-requests';
import type { World } from './allocator-input';
import type { Problem } from '../../model/problem';

/** Each external IP takes a share of a balancer, and no ResourceQuota counts them. */
const MAX_PER_SERVICE = 8;
const MAX_PER_NAMESPACE = 16;

/** Puts one fault for each Service in the place of its wishes for external IPs beyond the limits. */
export function limitExternalIPs(wishes: readonly Wish[], { balancers }: World): Wish[] {
  const shares = balancers.flatMap(({ status }) => status.shares ?? []);
  const served = new Set(shares.flatMap(({ id, ports }) => ports.map((port) => `${id} ${port.service.uid}`)));
  const isServed = ({ demand, service }: PortWish): boolean => served.has(`${demand.id} ${service.uid}`);
  const external = wishes.flatMap((wish) =>
    'demand' in wish && wish.demand.type === 'ExternalIP' ? wish : [],
  );

  const byService = new Map<string, Set<string>>();
  const byNamespace = new Map<string, Set<string>>();
  const excess = new Set<Wish>();
  const faults = new Map<ServiceInfo, Problem>();
  // Those that are served count first, so that a new entry takes nothing from them.
  for (const wish of [...external.filter(isServed), ...external.filter((each) => !isServed(each))]) {
    const { service, demand } = wish;
    const tenant = `${demand.className} ${service.namespace}`;
    const ofService = byService.get(service.uid) ?? new Set();
    const ofNamespace = byNamespace.get(tenant) ?? new Set();
    const fault = limitReached(wish, ofService, ofNamespace);
    if (fault) {
      excess.add(wish);
      faults.set(service, fault);
    } else {
      byService.set(service.uid, ofService.add(demand.id));
      byNamespace.set(tenant, ofNamespace.add(demand.id));
    }
  }
  return [
    ...[...faults].map(([service, fault]) => ({ service, fault })),
    ...wishes.filter((wish) => !excess.has(wish)),
  ];
}

function limitReached(
  { service, demand }: PortWish,
  ofService: ReadonlySet<string>,
  ofNamespace: ReadonlySet<string>,
): Problem | undefined {
  const isFull = (ids: ReadonlySet<string>, limit: number): boolean =>
    ids.size >= limit && !ids.has(demand.id);
  if (isFull(ofService, MAX_PER_SERVICE))
    return tooMany(`The Service has more than ${MAX_PER_SERVICE} external IPs`);
  if (!isFull(ofNamespace, MAX_PER_NAMESPACE)) return undefined;
  return tooMany(
    `Namespace ${service.namespace} has more than ${MAX_PER_NAMESPACE} external IPs on class ${demand.className}`,
  );
}

function tooMany(excess: string): Problem {
  return {
    reason: 'TooManyExternalIPs',
    cause: `${excess}, and the rest aren't served`,
    cure: 'Remove some from spec.externalIPs, or use Services of type LoadBalancer',
  };
}
