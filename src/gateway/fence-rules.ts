/** The gateway's own nftables rules, which tell from keepalived's adverts whether it is the holder. */
import { type Address, familyOf, formatAddress } from '../model/net/address';
import { GATEWAY_INTERFACE } from '../model/api/balancer';
import { TABLE } from '../proxy/nftables/netlink/constants';
import { ADVERT_MS, TAKEOVER_GRACE_MS } from './keepalived-config';

/** Just short of the time after which a standby takes over. */
const HEARTBEAT_TIMEOUT_MS = 3 * ADVERT_MS;
const IS_ADVERT = 'meta l4proto 112';
/** The key of a set that serves as a timer. */
const KEY = 'meta mark and 0';

interface NftTableSpec {
  readonly timersMs: Readonly<Record<string, number>>;
  readonly chains: Readonly<Record<string, { readonly hook?: string; readonly rules: readonly string[] }>>;
}

/** One transaction, which keeps the timers running. */
export function fenceScript(addresses: readonly Address[]): string {
  return [...declare('netdev', fenceTable(addresses)), ...declare('inet', TAKEOVER_TABLE), ''].join('\n');
}

function fenceTable(addresses: readonly Address[]): NftTableSpec {
  return {
    timersMs: { heartbeat: HEARTBEAT_TIMEOUT_MS },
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
  };
}

/**
 * Another gateway's TCP connection would reach its backend from our address, and be reset. Dropped instead,
 * it goes on if that gateway comes back. A table of its own, as netdev chains come before connection tracking.
 */
const TAKEOVER_TABLE: NftTableSpec = {
  timersMs: { heartbeat: HEARTBEAT_TIMEOUT_MS, takeover: TAKEOVER_GRACE_MS },
  chains: {
    adverts: {
      hook: 'output priority 0',
      rules: [
        `${IS_ADVERT} ${KEY} != @heartbeat update @takeover { ${KEY} }`,
        `${IS_ADVERT} update @heartbeat { ${KEY} }`,
      ],
    },
    midstream: {
      hook: 'prerouting priority -160',
      rules: [`${KEY} != @heartbeat`, `${KEY} @takeover`].map(
        (when) => `iifname ${GATEWAY_INTERFACE} ct state new tcp flags & syn == 0 ${when} drop`,
      ),
    },
  },
};

function declare(family: string, { timersMs, chains }: NftTableSpec): string[] {
  const table = `${family} ${TABLE}`;
  return [
    `add table ${table}`,
    ...Object.entries(timersMs).map(
      ([name, ms]) => `add set ${table} ${name} { type mark; flags dynamic, timeout; timeout ${ms}ms; }`,
    ),
    ...Object.entries(chains).flatMap(([name, { hook, rules }]) => [
      `add chain ${table} ${name} { ${hook === undefined ? '' : `type filter hook ${hook};`} }`,
      `flush chain ${table} ${name}`,
      ...rules.map((rule) => `add rule ${table} ${name} ${rule}`),
    ]),
  ];
}

function asksFor(address: Address): string {
  // nft has a name for a solicitation's target only from 1.0.9.
  return familyOf(address) === 'IPv4'
    ? `arp daddr ip ${formatAddress(address)}`
    : `icmpv6 type nd-neighbor-solicit @th,64,128 0x${address}`;
}
