import { formatAddress } from '../../model/net/address';
import type { Share } from '../../model/api/balancer';
import { append } from '../../model/groups';
import type { Binding } from './binder';
import type { BalancerCapacity } from './capacity';
import { grantPorts, MAX_BALANCER_PORTS } from './port-grants';
import type { PortRequest } from './port-requests';
import type { Problem } from '../../model/problem';

export interface ComposedShares {
  readonly byBalancer: ReadonlyMap<BalancerCapacity, readonly Share[]>;
  /** The requests that were refused a port. */
  readonly refused: ReadonlyMap<PortRequest, Problem>;
}

/** `portRequests` are by the ID of their share request. */
export function composeShares(
  bindings: readonly Binding[],
  portRequests: ReadonlyMap<string, readonly PortRequest[]>,
): ComposedShares {
  const byBalancer = new Map<BalancerCapacity, Share[]>();
  const refused = new Map<PortRequest, Problem>();
  const portCounts = new Map<BalancerCapacity, number>();
  const count = (capacity: BalancerCapacity, more = 0): number => {
    portCounts.set(capacity, (portCounts.get(capacity) ?? 0) + more);
    return portCounts.get(capacity) ?? 0;
  };
  for (const { present } of bindings) if (present) count(present.capacity, present.share.ports.length);

  for (const { shareRequest, present, granted } of bindings) {
    if (!granted?.addresses.length) continue;
    const { id, type, claim } = shareRequest;
    const { capacity, addresses, bandwidth } = granted;
    const grant = grantPorts(
      present?.share,
      portRequests.get(id) ?? [],
      MAX_BALANCER_PORTS - count(capacity),
    );
    count(capacity, grant.ports.length - (present?.share.ports.length ?? 0));
    for (const [request, problem] of grant.refused) refused.set(request, problem);
    append(byBalancer, capacity, {
      id,
      type,
      claim,
      addresses: addresses.map(formatAddress),
      bandwidth,
      ports: grant.ports,
    });
  }
  for (const shares of byBalancer.values()) shares.sort((a, b) => (a.id < b.id ? -1 : 1));
  return { byBalancer, refused };
}
