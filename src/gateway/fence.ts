import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { encode, NLM_F } from '../linux/netlink/writer';
import type { Netns } from '../linux/netns';
import { netfilterAttributes, NFNL_SUBSYS } from '../linux/nfnetlink';
import { type Address, familyOf, formatAddress } from '../model/address';
import { GATEWAY_INTERFACE } from '../model/balancer';
import { NFT_MSG, NFTA_OBJECT_TABLE, NFTA_SET_ELEM_LIST, TABLE } from '../proxy/nftables/constants';
import { decodeElements } from '../proxy/nftables/observed';
import { ADVERT_MS } from './keepalived-config';

/** Just short of the time after which a standby takes over. */
const PULSE_MS = 3 * ADVERT_MS;
const NFPROTO_NETDEV = 5;
const IPPROTO_VRRP = 112;
const NFT_TIMEOUT_MS = 10_000;

/**
 * A keepalived that is frozen or killed leaves its addresses on the link, and the kernel would answer for them
 * beside the new holder. So each advert that keepalived sends to itself renews a timed element, without which
 * ARP and NDP go unanswered. It needs no process: this one may be frozen or killed too.
 */
export async function loadFence(directory: string, addresses: readonly Address[]): Promise<void> {
  const file = join(directory, 'fence.nft');
  writeFileSync(file, fenceScript(addresses));
  await promisify(execFile)('nft', ['-f', file], { timeout: NFT_TIMEOUT_MS });
}

/** Whether keepalived is sending adverts. */
export function hasPulse(netns: Netns): boolean {
  const request = encode((writer) =>
    writer.message((NFNL_SUBSYS.NFTABLES << 8) | NFT_MSG.GETSETELEM, NLM_F.DUMP, () => {
      writer.word(NFPROTO_NETDEV);
      writer.string(NFTA_OBJECT_TABLE, TABLE);
      writer.string(NFTA_SET_ELEM_LIST.SET, 'pulse');
    }),
  );
  const decode = (body: Buffer): unknown[] => decodeElements(netfilterAttributes(body));
  return netns.netfilter.query('read the pulse', request, decode, ['ENOENT']).flat().length > 0;
}

/** One transaction, which keeps the pulse. */
function fenceScript(addresses: readonly Address[]): string {
  const table = `netdev ${TABLE}`;
  const constant = 'meta mark and 0';
  const chains = {
    adverts: {
      hook: 'type filter hook ingress device lo priority 0;',
      rules: [`meta l4proto ${IPPROTO_VRRP} update @pulse { ${constant} } drop`],
    },
    unanswered: { hook: '', rules: addresses.map((address) => `${asksFor(address)} drop`) },
    fence: {
      hook: `type filter hook ingress device ${GATEWAY_INTERFACE} priority 0;`,
      rules: ['arp operation request', 'icmpv6 type nd-neighbor-solicit'].map(
        (question) => `${question} ${constant} != @pulse goto unanswered`,
      ),
    },
  };
  return [
    `add table ${table}`,
    `add set ${table} pulse { type mark; flags dynamic, timeout; timeout ${PULSE_MS}ms; }`,
    ...Object.entries(chains).flatMap(([name, { hook, rules }]) => [
      `add chain ${table} ${name} { ${hook} }`,
      `flush chain ${table} ${name}`,
      ...rules.map((rule) => `add rule ${table} ${name} ${rule}`),
    ]),
    '',
  ].join('\n');
}

function asksFor(address: Address): string {
  // nft has a name for a solicitation's target only from 1.0.9.
  return familyOf(address) === 'IPv4'
    ? `arp daddr ip ${formatAddress(address)}`
    : `icmpv6 type nd-neighbor-solicit @th,64,128 0x${address}`;
}
