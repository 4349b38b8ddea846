import type { Netns } from '../linux/netns';
import { familyOf, formatAddress, formatPrefix, networkOf } from '../model/net/address';
import { isShared } from '../proxy/gateway/plan';
import { linkAddresses } from './link';
import { declareTable, loadScript } from './nft';

/**
 * A client in another subnet of the link has no route to the gateway's own address, and with a strict
 * `rp_filter` ignores ARP requests from it. So those go out as probes (RFC 5227), which name no sender.
 */
export async function loadArpProbes(netns: Netns, directory: string): Promise<void> {
  const own = linkAddresses(netns).filter((item) => familyOf(item.address) === 'IPv4' && !isShared(item));
  const rules = own.map(({ address, prefixLength: length }) => {
    const subnet = formatPrefix(networkOf({ address, length }));
    return `arp operation request arp saddr ip ${formatAddress(address)} arp daddr ip != ${subnet} arp saddr ip set 0.0.0.0`;
  });
  const chains = { probes: { hook: 'output priority 0', rules } };
  if (rules.length > 0) await loadScript(directory, 'arp-probes', declareTable('arp', { chains }));
}
