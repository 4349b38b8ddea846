/** The rules that tell from keepalived's adverts whether this gateway may answer for an address. */
import { GATEWAY_INTERFACE } from '../../model/api/balancer';
import type { MemberConfig } from '../../model/gateway-protocol';
import { type Address, familyOf, formatAddress } from '../../model/net/address';
import { declareTable } from '../nft';
import { ADVERT_MS } from './keepalived-config';

/** Just short of the time after which a standby takes over. */
const HEARTBEAT_TIMEOUT_MS = 3 * ADVERT_MS;
const IS_ADVERT = 'meta l4proto 112';
const ROUTER_ID = '@th,8,8';
/** The key of a set that serves as a timer. */
const KEY = 'meta mark and 0';

export type Fenced = Pick<MemberConfig, 'routerID' | 'addresses' | 'nextHops'>;

/** `heartbeat` runs while it is the holder, and `alive` while it holds anything, as a standby does its next hop. */
export function fenceScript({ routerID, addresses, nextHops }: Fenced): string {
  const timer = `type mark; timeout ${HEARTBEAT_TIMEOUT_MS}ms`;
  const unanswered = (all: readonly Address[]): string[] => all.map((address) => `${asksFor(address)} drop`);
  return declareTable('netdev', {
    timedSets: { heartbeat: timer, alive: timer },
    chains: {
      adverts: {
        hook: 'ingress device lo priority 0',
        rules: [
          `${IS_ADVERT} ${ROUTER_ID} ${routerID} update @heartbeat { ${KEY} }`,
          `${IS_ADVERT} update @alive { ${KEY} } drop`,
        ],
      },
      'next-hops': { rules: unanswered(nextHops.flat()) },
      unanswered: { rules: [...unanswered(addresses), `${KEY} != @alive goto next-hops`] },
      fence: {
        hook: `ingress device ${GATEWAY_INTERFACE} priority 0`,
        rules: ['arp operation request', 'icmpv6 type nd-neighbor-solicit'].map(
          (request) => `${request} ${KEY} != @heartbeat goto unanswered`,
        ),
      },
    },
  });
}

function asksFor(address: Address): string {
  // nft has a name for a solicitation's target only from 1.0.9.
  return familyOf(address) === 'IPv4'
    ? `arp daddr ip ${formatAddress(address)}`
    : `icmpv6 type nd-neighbor-solicit @th,64,128 0x${address}`;
}
