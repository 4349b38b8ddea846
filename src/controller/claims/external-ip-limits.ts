import type { ServiceInfo } from '../../diagnosis/objects/service';
import type { PortRequest, PortRequestResult } from './port-requests';
import type { AllocatorInput } from './allocator-input';
import type { Problem } from '../../model/problem';

/** Each external IP takes a share of a balancer, and no ResourceQuota counts them. */
const MAX_PER_SERVICE = 8;
const MAX_PER_NAMESPACE = 16;

/** Replaces a Service's requests for external IPs beyond the limits with one problem. */
export function limitExternalIPs(
  portRequests: readonly PortRequestResult[],
  { balancers }: AllocatorInput,
): PortRequestResult[] {
  const shares = balancers.flatMap(({ status }) => status.shares ?? []);
  const served = new Set(shares.flatMap(({ id, ports }) => ports.map((port) => `${id} ${port.service.uid}`)));
  const isServed = ({ shareRequest, service }: PortRequest): boolean =>
    served.has(`${shareRequest.id} ${service.uid}`);
  const external = portRequests.flatMap((request) =>
    'shareRequest' in request && request.shareRequest.type === 'ExternalIP' ? request : [],
  );

  const byService = new Map<string, Set<string>>();
  const byNamespace = new Map<string, Set<string>>();
  const excess = new Set<PortRequestResult>();
  const problems = new Map<ServiceInfo, Problem>();
  // Those that are served count first, so that a new entry takes nothing from them.
  for (const request of [...external.filter(isServed), ...external.filter((each) => !isServed(each))]) {
    const { service, shareRequest } = request;
    const tenant = `${shareRequest.className} ${service.namespace}`;
    const ofService = byService.get(service.uid) ?? new Set();
    const ofNamespace = byNamespace.get(tenant) ?? new Set();
    const problem = limitReached(request, ofService, ofNamespace);
    if (problem) {
      excess.add(request);
      problems.set(service, problem);
    } else {
      byService.set(service.uid, ofService.add(shareRequest.id));
      byNamespace.set(tenant, ofNamespace.add(shareRequest.id));
    }
  }
  return [
    ...[...problems].map(([service, problem]) => ({ service, problem })),
    ...portRequests.filter((request) => !excess.has(request)),
  ];
}

function limitReached(
  { service, shareRequest }: PortRequest,
  ofService: ReadonlySet<string>,
  ofNamespace: ReadonlySet<string>,
): Problem | undefined {
  const isFull = (ids: ReadonlySet<string>, limit: number): boolean =>
    ids.size >= limit && !ids.has(shareRequest.id);
  if (isFull(ofService, MAX_PER_SERVICE))
    return tooMany(`The Service has more than ${MAX_PER_SERVICE} external IPs`);
  if (!isFull(ofNamespace, MAX_PER_NAMESPACE)) return undefined;
  return tooMany(
    `Namespace ${service.namespace} has more than ${MAX_PER_NAMESPACE} external IPs on class ${shareRequest.className}`,
  );
}

function tooMany(excess: string): Problem {
  return {
    reason: 'TooManyExternalIPs',
    cause: `${excess}, and the rest aren't served`,
    cure: 'Remove some from spec.externalIPs, or use Services of type LoadBalancer',
  };
}
