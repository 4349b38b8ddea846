import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancerClaim } from '../../kube/objects';
import { formatAddress } from '../../model/net/address';
import type { CachedClaim } from '../caches/custom-resources';
import { trueUnless, type StatusUpdate } from '../status-writer';
import type { Binding } from './binder';
import type { Problem } from '../../model/problem';

/** Shows only what a balancer's status already has, and says nothing new of a claim that is on its way there. */
export function claimStatus(
  { status }: CachedClaim,
  { present, granted, allocated, problem }: Binding,
  portProblem: Problem | undefined,
): StatusUpdate<LoadBalancerClaim> {
  if (present && granted?.addresses.length) {
    const { addresses, bandwidth } = present.share;
    const wanted = [allocated.map(formatAddress), granted.bandwidth];
    if (!problem && !isDeepStrictEqual([addresses, bandwidth], wanted)) return {};
    return {
      status: { phase: 'Bound', loadBalancerName: present.capacity.name, addresses },
      conditions: [
        trueUnless('Bound', 'Bound', undefined),
        trueUnless('Ready', 'Bound', problem ?? portProblem),
      ],
    };
  }
  if (!problem) return {};
  const kept = status.addresses && allocated.length > 0 ? allocated.map(formatAddress) : undefined;
  return {
    status: { phase: 'Pending', loadBalancerName: undefined, addresses: kept },
    conditions: [trueUnless('Bound', '', problem), trueUnless('Ready', '', problem)],
  };
}
