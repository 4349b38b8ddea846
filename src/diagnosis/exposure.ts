/** Whether and how a Service is reached from outside the cluster. */

import { createHash } from 'node:crypto';
import { keyOf } from '../kube/objects';
import type { BalancerMember } from '../model/api/balancer';
import { familiesOf } from '../model/api/bgp';
import type { GatewayReport } from '../model/api/gateway-report';
import { CLASS_PREFIX } from '../model/api/names';
import { familyOf, parseAddresses } from '../model/net/address';
import type { Problem } from '../model/problem';
import type { ServiceInfo } from './objects/service';

/** The type of the condition that the controller keeps on such a Service. */
export const EXPOSED = 'byway.dev/Exposed';

/** The UID keeps it apart from claims that people make, and from that of an earlier Service of the same name. */
export function ownClaimName({ name, uid }: { readonly name: string; readonly uid: string }): string {
  return `${name}-${createHash('sha256').update(uid).digest('hex').slice(0, 5)}`;
}

/** The key of the claim that the Service uses, which is always in its own namespace. */
export function claimKeyOf(service: ServiceInfo): string | undefined {
  const { namespace, exposure } = service;
  return exposure?.balancer && keyOf({ namespace, name: exposure.balancer.claim ?? ownClaimName(service) });
}

/** Whether an active member is sent the address's traffic. With BGP it is only while a peer takes that family. */
export function getsTrafficFor({ bgp }: BalancerMember, address: string): boolean {
  return !bgp || parseAddresses([address]).some((each) => familiesOf(bgp.sessions).includes(familyOf(each)));
}

/** Whether a gateway holds or announces the address and serves the Service there, by its agent's report. */
export function answersFor(report: GatewayReport | undefined, address: string, serviceUid: string): boolean {
  if (!(report?.holder || report?.announcing) || !Object.hasOwn(report.answers, address)) return false;
  return report.answers[address]?.includes(serviceUid) ?? false;
}

/** `className` is the Service's `likelyClassOf`, which is a problem only if that LoadBalancerClass exists. */
export function classWithoutPrefix(
  className: string | undefined,
  exists: (name: string) => boolean,
): Problem[] {
  if (className === undefined || !exists(className)) return [];
  return [
    {
      reason: 'InvalidLoadBalancerClass',
      cause: `The Service gets no address from the LoadBalancerClass ${className}, as its spec.loadBalancerClass doesn't begin with ${CLASS_PREFIX}`,
      cure: `Make the Service again with loadBalancerClass: ${CLASS_PREFIX}${className}, as the field can't be changed`,
    },
  ];
}
