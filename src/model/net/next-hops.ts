/**
 * The addresses through which backends reply. A gateway's own address goes with its pod, and IPAM may give it to
 * anyone. These are the balancer's, one for each index that a member can have, and some gateway always holds each.
 */
import type { Address } from './address';

/** As many as a class may have replicas. */
export const MEMBER_INDEXES = 8;
/** Within 100::/64 (RFC 6666). BIRD might take a link-local address for the link's own. */
const IPV6_PREFIX = '0100000000000000000000980';

/**
 * One of each family for each index. IPv4's are from the reserved 240.0.0.0/5. They appear only in ARP and NDP.
 * The router ID tells a network's balancers apart, and the UID those of clusters that share a link.
 */
export function nextHopsOf(balancerUid: string, routerID: number): Address[][] {
  const random = parseInt(balancerUid.slice(0, 4), 16) & 0x7fff;
  return Array.from({ length: MEMBER_INDEXES }, (_, index) => {
    const digits = ((random << 12) | (routerID << 4) | index).toString(16).padStart(7, '0');
    return [`f${digits}`, IPV6_PREFIX + digits] as Address[];
  });
}
