import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancerClaim } from '../../kube/objects';
import { formatAddress } from '../../model/net/address';
import type { CachedClaim } from '../caches/custom-resources';
import { unlessFault, type Update } from '../status-writer';
import type { Binding } from './binder';
import type { Problem } from '../../model/problem';

/** Shows only what a balancer's status already has, and says nothing new of a claim that is on its way there. */
export function describeClaim(
  { status }: CachedClaim,
  { present, granted, locked, fault }: Binding,
  portFault: Problem | undefined,
): Update<LoadBalancerClaim> {
  if (present && granted?.addresses.length) {
    const { addresses, bandwidth } = present.share;
    const wanted = [locked.map(formatAddress), granted.bandwidth];
    if (!fault && !isDeepStrictEqual([addresses, bandwidth], wanted)) return {};
    return {
      status: { phase: 'Bound', loadBalancerName: present.room.name, addresses },
      conditions: [
        unlessFault('Bound', 'Bound', undefined),
        unlessFault('Ready', 'Bound', fault ?? portFault),
      ],
    };
  }
  if (!fault) return {};
  const kept = status.addresses && locked.length > 0 ? locked.map(formatAddress) : undefined;
  return {
    status: { phase: 'Pending', loadBalancerName: undefined, addresses: kept },
    conditions: [unlessFault('Bound', '', fault), unlessFault('Ready', '', fault)],
  };
}
