import {
  type Address,
  type Family,
  familyOf,
  formatAddress,
  formatPrefix,
  hostPrefix,
} from '../model/net/address';
import { GATEWAY_INTERFACE } from '../model/api/balancer';
import type { VrrpConfig } from '../model/gateway-protocol';

export const ADVERT_MS = 100;
/** A standby waits for three adverts and (256 - priority) / 256 of a fourth. */
const PRIORITY = 200;
/** For this long after a takeover, the old holder wins if it returns: it may only have stalled. */
export const TAKEOVER_GRACE_MS = 1000;

/**
 * The only address in VRRP's adverts, in place of the shared ones: an advert holds few addresses and one family, and members whose lists differ
 * ignore each other. The holder has it on `lo`. They are 192.0.0.8 (RFC 7600) and 100::98 (RFC 6666).
 */
export const PLACEHOLDER_VIP = {
  IPv4: 'c0000008',
  IPv6: '01000000000000000000000000000098',
} as Readonly<Record<Family, Address>>;

/** Made of numbers and addresses alone, so no object's text can reach it. */
export function keepalivedConfig(
  { routerID, own, peers, addresses }: VrrpConfig,
  { hasFence, isEstablished }: { hasFence: boolean; isEstablished: boolean },
): string {
  // The adverts to itself are the fence's heartbeat.
  const receivers = hasFence ? [own, ...peers] : peers;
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
      `interface ${GATEWAY_INTERFACE}`,
      `virtual_router_id ${routerID}`,
      'state BACKUP',
      'nopreempt',
      // With nopreempt this decides only between two holders.
      `priority ${isEstablished ? PRIORITY + 1 : PRIORITY}`,
      `advert_int ${ADVERT_MS / 1000}`,
      `unicast_src_ip ${formatAddress(own)}`,
      ...(receivers.length > 0 ? block('unicast_peer', receivers.map(formatAddress)) : []),
      ...block('virtual_ipaddress', [`${formatPrefix(hostPrefix(PLACEHOLDER_VIP[familyOf(own)]))} dev lo`]),
      ...(addresses.length > 0 ? block('virtual_ipaddress_excluded', addresses.map(shared)) : []),
    ]),
    '',
  ].join('\n');
}

function shared(address: Address): string {
  // Deprecated, so that it is never chosen as a source.
  return (
    formatPrefix(hostPrefix(address)) + (familyOf(address) === 'IPv6' ? ' noprefixroute preferred_lft 0' : '')
  );
}

function block(head: string, lines: readonly string[]): string[] {
  return [`${head} {`, ...lines.map((line) => `  ${line}`), '}'];
}
