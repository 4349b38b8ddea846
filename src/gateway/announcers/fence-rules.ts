/** The rules that tell from keepalived's adverts whether this gateway is the holder. */
import { GATEWAY_INTERFACE } from '../../model/api/balancer';
import { type Address, familyOf, formatAddress } from '../../model/net/address';
import { declareTable } from '../nft';
import { ADVERT_MS } from './keepalived-config';

/** Just short of the time after which a standby takes over. */
const HEARTBEAT_TIMEOUT_MS = 3 * ADVERT_MS;
const IS_ADVERT = 'meta l4proto 112';
/** The key of a set that serves as a timer. */
const KEY = 'meta mark and 0';

export function fenceScript(addresses: readonly Address[]): string {
  return declareTable('netdev', {
    timedSets: { heartbeat: `type mark; timeout ${HEARTBEAT_TIMEOUT_MS}ms` },
    chains: {
      adverts: {
        hook: 'ingress device lo priority 0',
        rules: [`${IS_ADVERT} update @heartbeat { ${KEY} } drop`],
      },
      unanswered: { rules: addresses.map((address) => `${asksFor(address)} drop`) },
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
