import { createHash } from 'node:crypto';
import { keyOf, type Draft, type LoadBalancerClaim } from '../../kube/objects';
import { familyOf, formatAddress, parseAddresses, type Family } from '../../model/net/address';
import type { ClaimSpec } from '../../model/api/balancer-specs';
import type { CachedClaim } from '../caches/custom';
import type { CachedService } from '../caches/services';

/** The UID keeps it apart from claims that people make, and from that of an earlier Service of the same name. */
export function ownClaimName({ name, uid }: { readonly name: string; readonly uid: string }): string {
  return `${name}-${createHash('sha256').update(uid).digest('hex').slice(0, 5)}`;
}

/** The key of the Service that the claim was made for, if it was. */
export function serviceKeyOf({ namespace, name, owner }: CachedClaim): string | undefined {
  return owner && name === ownClaimName(owner) ? keyOf({ namespace, name: owner.name }) : undefined;
}

/** The key of the claim that the Service uses, which is always in its own namespace. */
export function claimKeyOf(service: CachedService): string | undefined {
  const { namespace, exposure } = service;
  return exposure?.balancer && keyOf({ namespace, name: exposure.balancer.claim ?? ownClaimName(service) });
}

/** A Service that only prefers two families does without one that no pool offers. */
export function ownClaimSpec(
  { families, exposure }: CachedService,
  present: CachedClaim | undefined,
  isOffered: (family: Family) => boolean,
): ClaimSpec {
  const { className = '', address } = exposure?.balancer ?? {};
  const asked = address ? [address] : [];
  const certain = [...asked, ...parseAddresses(present?.status.addresses)].map(familyOf);
  const possible = families.filter((family) => certain.includes(family) || isOffered(family));
  const wanted = exposure?.needsBothFamilies || possible.length === 0 ? families : possible;
  return {
    className,
    ipFamilies: [...new Set([...wanted, ...asked.map(familyOf)])],
    addresses: asked.map(formatAddress),
  };
}

export function draftOwnClaim(service: CachedService, spec: ClaimSpec): Draft<LoadBalancerClaim> {
  const { namespace, name, uid } = service;
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Service', name, uid, controller: true }];
  return { metadata: { namespace, name: ownClaimName(service), ownerReferences }, spec };
}
