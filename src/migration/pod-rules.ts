/** Taking out what multus-service, which Byway replaces, left in a namespace. It only ever did IPv4. */
import { readFileSync } from 'node:fs';
import { encode } from '../linux/netlink/writer';
import type { Netns } from '../linux/netns';
import { MAIN_TABLE, type Route, RTPROT_KERNEL, writeDeleteRoute } from '../linux/rtnetlink/routes';
import { hasCode } from '../model/errors';
import { type Address, parseAddress } from '../model/net/address';
import { findTools, type Flavour, missingTools, restore, save, type Tools } from '../proxy/iptables/tools';
import { nftables } from '../proxy/nftables/dataplane';
import { NFT_MSG, NFTA_CHAIN } from '../proxy/nftables/netlink/constants';
import { list } from '../proxy/nftables/netlink/listing';
import type { NetworkPlan } from '../proxy/section';
import { vipAt } from '../proxy/services/vip-index';

const TOP_CHAIN = 'MULTUS-SERVICES';
const CHAIN = /^:(MULTUS-(?:SERVICES|(?:SVC|SEP)-[A-Z0-9]+)) /gm;
const JUMP = /^-A (OUTPUT (?:-m comment --comment "[\w ]*" )?-j MULTUS-SERVICES)$/gm;
const VIP = /^-A MULTUS-SERVICES -d ([\d.]+)\/32 /gm;

/** Its routes to the addresses that these plans serve. */
function oldRoutesTo(plans: readonly NetworkPlan[], routes: readonly Route[]): Route[] {
  return routes.filter(
    (route) => isOldRoute(route) && plans.some(({ vips }) => vipAt(vips, route.destination.address)),
  );
}

export function hasOldRoutes(plans: readonly NetworkPlan[], routes: readonly Route[]): boolean {
  return oldRoutesTo(plans, routes).length > 0;
}

/**
 * Asks only the kernel. It can't name the legacy flavour's chains, so a `nat` table there counts together with a
 * route like multus-service's, or in a pod that `predatesByway`.
 */
export async function hasTraces(
  netns: Netns,
  routes: readonly Route[],
  predatesByway: boolean,
): Promise<boolean> {
  const flavours = await flavoursInUse(netns);
  return flavours.includes('nft') || (flavours.length > 0 && (predatesByway || routes.some(isOldRoute)));
}

/** Call it once `plans` are applied, which then carry the traffic. Says whether there was anything. */
export async function removeMultusService(
  netns: Netns,
  plans: readonly NetworkPlan[],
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
    ...oldRoutesTo(plans, routes),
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
    ? list(netns, { family: 'IPv4', name: 'nat' }, NFT_MSG.GETCHAIN, (chain) => chain.string(NFTA_CHAIN.NAME))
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
