import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Netns } from '../../linux/netns';
import type { Family } from '../../model/net/address';
import type { NetworkPlan } from '../section';

/**
 * Lets a gateway's namespace forward in the families of its plans, and in no other. Call it once they
 * are applied: only its rules keep the namespace from routing for anyone who asks.
 */
export function enableForwarding(netns: Netns, plans: readonly NetworkPlan[], hostRoot = '/'): void {
  // A container's own /proc/sys is read-only.
  const fileOf = (name: string): string => join(hostRoot, 'proc/sys/net', name);
  const get = (name: string): number => Number(readFileSync(fileOf(name), 'latin1'));
  const set = (name: string, value: number): void => {
    if (get(name) !== value) writeFileSync(fileOf(name), String(value));
  };
  const linkIn = (family: Family): string | undefined =>
    plans.find((plan) => plan.family === family)?.uplink.links[0]?.name;
  const [ipv4, ipv6] = [linkIn('IPv4'), linkIn('IPv6')];
  // /proc/sys/net shows the namespace of whichever thread opens it.
  netns.inside(() => {
    if (ipv4 !== undefined) {
      // Refusals and ICMP errors then take the way back that the offending packet was marked for.
      set('ipv4/fwmark_reflect', 1);
      // A shared address in an ARP request would draw that address's traffic, also to a fenced gateway.
      set(`ipv4/conf/${ipv4}/arp_announce`, 2);
      // A strict filter would ignore ARP requests from a subnet that the pod's main table doesn't put on the link.
      const filter = Math.max(get('ipv4/conf/all/rp_filter'), get(`ipv4/conf/${ipv4}/rp_filter`));
      if (filter === 1) set(`ipv4/conf/${ipv4}/rp_filter`, 2);
      // The rules drop redirects, but each would still use up the client's ration of ICMP errors.
      for (const link of ['all', ipv4]) set(`ipv4/conf/${link}/send_redirects`, 0);
    }
    set('ipv4/ip_forward', Number(ipv4 !== undefined));
    if (ipv6 !== undefined) {
      set('ipv6/fwmark_reflect', 1);
      // IPv6 redirects have no switch, so lift the ration. The limit for all clients together stays.
      set('ipv6/icmp/ratelimit', 0);
      // At 1 a link stops taking router advertisements once it forwards.
      if (get(`ipv6/conf/${ipv6}/accept_ra`) === 1) set(`ipv6/conf/${ipv6}/accept_ra`, 2);
    }
    if (plans.length > 0) {
      // A gateway may take a connection up anywhere in its window, and so can't tell what has been acknowledged.
      const tcp = 'netfilter/nf_conntrack_tcp';
      set(`${tcp}_be_liberal`, 1);
      set(`${tcp}_timeout_unacknowledged`, get(`${tcp}_timeout_established`));
    }
    if (existsSync(fileOf('ipv6'))) set('ipv6/conf/all/forwarding', Number(ipv6 !== undefined));
  });
}
