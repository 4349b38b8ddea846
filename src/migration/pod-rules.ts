/** Taking out what multus-service, which Byway replaces, left in a namespace. It only ever did IPv4. */
import { readFileSync } from 'node:fs';
import { encode } from '../linux/netlink/writer';
import type { Netns } from '../linux/netns';
import { MAIN_TABLE, type Route, RTPROT_KERNEL, writeDeleteRoute } from '../linux/rtnetlink/routes';
import { type Address, parseAddress } from '../model/net/address';
import { hasCode } from '../model/errors';
import { findTools, type Flavour, missingTools, restore, save, type Tools } from '../proxy/iptables/tools';
import { nftables } from '../proxy/nftables/dataplane';
import { NFT_MSG, NFTA_CHAIN } from '../proxy/nftables/netlink/constants';
import { list } from '../proxy/nftables/netlink/listing';
import type { Plan } from '../proxy/services/plan';

const TOP_CHAIN = 'MULTUS-SERVICES';
const CHAIN = /^:(MULTUS-(?:SERVICES|(?:SVC|SEP)-[A-Z0-9]+)) /gm;
const JUMP = /^-A (OUTPUT (?:-m comment --comment "[\w ]*" )?-j MULTUS-SERVICES)$/gm;
const VIP = /^-A MULTUS-SERVICES -d ([\d.]+)\/32 /gm;

/** Its routes to the addresses that this plan serves: the cheap sign that it has been here. */
export function oldRoutesTo(plan: Plan, routes: readonly Route[]): Route[] {
  return routes.filter(
    (route) =>
      isOldRoute(route) &&
      plan.paths.some(({ vips }) => vips.some(({ address }) => address === route.destination.address)),
  );
}

/** Call it once `plan` is applied, which then carries the traffic. Says whether there was anything. */
export async function removeMultusService(
  netns: Netns,
  plan: Plan,
  routes: readonly Route[],
): Promise<boolean> {
  const listings: { tools: Tools; text: string }[] = [];
  for (const flavour of await flavoursInUse(netns)) {
    const tools = await findTools(netns, flavour, 'IPv4');
    if (tools === undefined && flavour === 'nft') throw missingTools(flavour, 'IPv4');
    const text = tools && /^\*nat$[^]*?^COMMIT$/m.exec(await save(netns, tools))?.[0];
    if (text?.includes(`:${TOP_CHAIN} `) && tools) listings.push({ tools, text });
  }

  // Its chains also name Services that are gone by now. So routes go first, while that can still be read.
  const named = new Set<Address | undefined>(
    listings.flatMap(({ text }) => captures(text, VIP).map(parseAddress)),
  );
  const old = new Set([
    ...oldRoutesTo(plan, routes),
    ...routes.filter((route) => isOldRoute(route) && named.has(route.destination.address)),
  ]);
  if (old.size > 0) {
    const requests = encode((writer) => old.forEach((route) => writeDeleteRoute(writer, route)));
    netns.route.execute("delete multus-service's routes", requests, ['ESRCH']);
  }
  for (const { tools, text } of listings) await restore(netns, tools, removalScript(text));
  return old.size + listings.length > 0;
}

function isOldRoute({ protocol, table, destination, gateway }: Route): boolean {
  return (
    protocol === RTPROT_KERNEL && table === MAIN_TABLE && destination.length === 32 && gateway === undefined
  );
}

/** Asks the kernel, so that no program is started for a pod that never had such rules. */
async function flavoursInUse(netns: Netns): Promise<Flavour[]> {
  const chains = (await nftables.isUsable(netns))
    ? list(netns, 'IPv4', NFT_MSG.GETCHAIN, (chain) => chain.string(NFTA_CHAIN.NAME), { table: 'nat' })
    : [];
  return [
    ...(chains.includes(TOP_CHAIN) ? ['nft' as const] : []),
    ...(hasLegacyNat(netns) ? ['legacy' as const] : []),
  ];
}

function hasLegacyNat(netns: Netns): boolean {
  try {
    return /^nat$/m.test(netns.inside(() => readFileSync('/proc/thread-self/net/ip_tables_names', 'latin1')));
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return false;
    throw error;
  }
}

/** Declaring a chain empties it. The patterns above let no text of the pod's own through. */
function removalScript(listing: string): string {
  const chains = captures(listing, CHAIN);
  return [
    '*nat',
    ...chains.map((name) => `:${name} - [0:0]`),
    ...captures(listing, JUMP).map((rule) => `-D ${rule}`),
    ...chains.map((name) => `-X ${name}`),
    'COMMIT\n',
  ].join('\n');
}

function captures(text: string, pattern: RegExp): string[] {
  return Array.from(text.matchAll(pattern), ([, captured = '']) => captured);
}
