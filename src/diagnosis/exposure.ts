/** Whether and how a Service is reached from outside the cluster. */

import { createHash } from 'node:crypto';
import { keyOf } from '../kube/objects';
import type { BalancerMember, BalancerStatus } from '../model/api/balancer';
import { familiesOf } from '../model/api/bgp';
import { type GatewayReport, listsService } from '../model/api/gateway-report';
import { CLASS_PREFIX } from '../model/api/names';
import { type Address, familyOf, formatAddress, parseAddresses } from '../model/net/address';
import type { Problem } from '../model/problem';
import { type AttachmentsByName, onLinkTest } from './gateway-subnets';
import type { ServiceInfo } from './objects/service';
import { CLIENT_ADDRESS_NOT_KEPT } from './reported/problems';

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
  if (!(report?.holder || report?.announcing)) return false;
  return listsService(report.answers, address, serviceUid);
}

/** `balancers` are those that serve it, as far as they are known. */
export function localPolicyProblems(
  { externalLocal, exposure, intent }: ServiceInfo,
  balancers: readonly BalancerStatus[],
  attachments: AttachmentsByName,
  backends: () => readonly Address[],
): Problem[] {
  if (!externalLocal || !exposure || !intent.served) return [];
  const problem = (dedupKey: string, why: string, cure: string): Problem[] => [
    {
      reason: CLIENT_ADDRESS_NOT_KEPT,
      dedupKey,
      cause: `The Service's backends don't see the client's address although externalTrafficPolicy is Local, as ${why}`,
      cure: `Set the policy to Cluster, or ${cure}`,
      mayBeTransient: true,
    },
  ];
  if (intent.backends.from === 'slices')
    return problem('selector', 'only selected pods get a way back through the gateway', 'give it a selector');
  const networks = balancers.flatMap(({ network }) => network ?? []);
  const ipvlan = (networks.length > 0 ? networks : [intent.attachment]).find(
    (name) => attachments?.get(name)?.isIpvlan,
  );
  if (ipvlan !== undefined)
    return problem(
      'ipvlan',
      `${ipvlan} is ipvlan, where pods share a MAC address`,
      'use macvlan or a bridge',
    );
  for (const balancer of balancers) {
    const isOnLink = onLinkTest(balancer, attachments);
    const routed = backends().find((address) => isOnLink(address) === false);
    if (routed)
      return problem(
        'router',
        `${formatAddress(routed)} is outside the gateways' subnet`,
        `put all backends in the subnet of ${balancer.network}`,
      );
  }
  return [];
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
