import { keyOf, type Draft, type LoadBalancerClaim } from '../../kube/objects';
import { familyOf, formatAddress, parseAddresses, type Family } from '../../model/net/address';
import type { ClaimSpec } from '../../model/api/balancer-specs';
import type { CachedClaim } from '../caches/custom-resources';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { ownClaimName } from '../../diagnosis/exposure';

/** The key of the Service that the claim was made for, if it was. */
export function serviceKeyOf({ namespace, name, owner }: CachedClaim): string | undefined {
  return owner && name === ownClaimName(owner) ? keyOf({ namespace, name: owner.name }) : undefined;
}

/** A Service that only prefers two families does without one that no pool offers. */
export function ownClaimSpec(
  { families, exposure }: ServiceInfo,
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

export function draftOwnClaim(service: ServiceInfo, spec: ClaimSpec): Draft<LoadBalancerClaim> {
  const { namespace, name, uid } = service;
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Service', name, uid, controller: true }];
  return { metadata: { namespace, name: ownClaimName(service), ownerReferences }, spec };
}
