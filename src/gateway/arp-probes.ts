import type { Netns } from '../linux/netns';
import { listAddresses, listLinks } from '../linux/rtnetlink/links';
import { familyOf, formatAddress, formatPrefix, networkOf } from '../model/net/address';
import { GATEWAY_INTERFACE } from '../model/api/balancer';
import { isShared } from '../proxy/gateway/plan';
import { TABLE } from '../proxy/nftables/netlink/constants';
import { loadScript } from './nft';

/**
 * A client in another subnet of the link has no route to the gateway's own address, and with a strict
 * `rp_filter` ignores ARP requests from it. So those go out as probes (RFC 5227), which name no sender.
 */
export async function loadArpProbes(netns: Netns, directory: string): Promise<void> {
  const link = listLinks(netns).find(({ name }) => name === GATEWAY_INTERFACE);
  const own = listAddresses(netns).filter(
    (item) => item.linkIndex === link?.index && familyOf(item.address) === 'IPv4' && !isShared(item),
  );
  const rules = own.map(({ address, prefixLength: length }) => {
    const subnet = formatPrefix(networkOf({ address, length }));
    return `arp operation request arp saddr ip ${formatAddress(address)} arp daddr ip != ${subnet} arp saddr ip set 0.0.0.0`;
  });
  const chain = `arp ${TABLE} probes`;
  const lines = [
    `add table arp ${TABLE}`,
    `add chain ${chain} { type filter hook output priority 0; }`,
    `flush chain ${chain}`,
    ...rules.map((rule) => `add rule ${chain} ${rule}`),
  ];
  if (rules.length > 0) await loadScript(directory, 'arp-probes', `${lines.join('\n')}\n`);
}
