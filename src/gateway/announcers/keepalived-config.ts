import { GATEWAY_INTERFACE } from '../../model/api/balancer';
import type { MemberConfig } from '../../model/gateway-protocol';
import {
  type Address,
  type Family,
  familyOf,
  formatAddress,
  formatPrefix,
  hostPrefix,
} from '../../model/net/address';
import { block } from './config-text';

export const ADVERT_MS = 100;
/** A standby waits for three adverts and (256 - priority) / 256 of a fourth. */
const PRIORITY = 200;
/** For a member's own next hop. Each index after that one has a step less. */
const NEXT_HOP_PRIORITY = { own: 250, step: 10 };
const ROUTER_IDS = 255;

/**
 * The only address in VRRP's adverts, in place of the shared ones: an advert holds few addresses and one family, and members whose lists differ
 * ignore each other. The holder has it on `lo`. They are 192.0.0.8 (RFC 7600) and 100::98 (RFC 6666).
 */
export const PLACEHOLDER_VIP = {
  IPv4: 'c0000008',
  IPv6: '01000000000000000000000000000098',
} as Readonly<Record<Family, Address>>;

/** Made of numbers and addresses alone, so no object's text can reach it. */
export function keepalivedConfig(config: MemberConfig, { hasFence }: { hasFence: boolean }): string {
  const { routerID, own, peers, addresses, nextHops } = config;
  // The adverts to itself are the fence's heartbeat.
  const receivers = hasFence ? [own, ...peers] : peers;
  // Without a receiver, an instance for a next hop would advertise by multicast.
  const held = receivers.length > 0 ? addresses : [...addresses, ...nextHops.flat()];
  return [
    ...block('global_defs', [
      // Without a name it asks DNS for the host's, and waits.
      'router_id byway',
      'vrrp_version 3',
      // Otherwise clients keep the loser's hardware address after a partition heals.
      'vrrp_higher_prio_send_advert true',
      'vrrp_garp_master_repeat 2',
      'vrrp_garp_master_delay 1',
      'vrrp_garp_lower_prio_repeat 2',
      'vrrp_garp_lower_prio_delay 1',
      'max_auto_priority -1',
    ]),
    ...block('vrrp_instance byway', [
      ...election(routerID, PRIORITY, own, receivers),
      'nopreempt',
      ...block('virtual_ipaddress', [`${formatPrefix(hostPrefix(PLACEHOLDER_VIP[familyOf(own)]))} dev lo`]),
      ...excluded(held),
    ]),
    ...(receivers.length > 0
      ? nextHops.flatMap((_, index) => nextHopInstance(config, receivers, index))
      : []),
    '',
  ].join('\n');
}

/** The member with this index holds its next hops whenever it runs, and otherwise the next one does. */
function nextHopInstance(config: MemberConfig, receivers: readonly Address[], index: number): string[] {
  const { routerID, own, nextHops } = config;
  const addresses = nextHops[index] ?? [];
  const distance =
    config.index === undefined ? nextHops.length : (config.index - index + nextHops.length) % nextHops.length;
  const priority = NEXT_HOP_PRIORITY.own - distance * NEXT_HOP_PRIORITY.step;
  const isAdvertised = (address: Address): boolean => familyOf(address) === familyOf(own);
  return block(`vrrp_instance next-hop-${index}`, [
    ...election(((routerID + index) % ROUTER_IDS) + 1, priority, own, receivers),
    // Another balancer has this router ID, and may still send to an address that one of its members had.
    'check_unicast_src',
    ...block('virtual_ipaddress', addresses.filter(isAdvertised).map(shared)),
    ...excluded(addresses.filter((address) => !isAdvertised(address))),
  ]);
}

function election(routerID: number, priority: number, own: Address, receivers: readonly Address[]): string[] {
  return [
    `interface ${GATEWAY_INTERFACE}`,
    `virtual_router_id ${routerID}`,
    'state BACKUP',
    `priority ${priority}`,
    `advert_int ${ADVERT_MS / 1000}`,
    `unicast_src_ip ${formatAddress(own)}`,
    ...(receivers.length > 0 ? block('unicast_peer', receivers.map(formatAddress)) : []),
  ];
}

function excluded(addresses: readonly Address[]): string[] {
  return addresses.length > 0 ? block('virtual_ipaddress_excluded', addresses.map(shared)) : [];
}

function shared(address: Address): string {
  // Deprecated, so that it is never chosen as a source.
  return (
    formatPrefix(hostPrefix(address)) + (familyOf(address) === 'IPv6' ? ' noprefixroute preferred_lft 0' : '')
  );
}
