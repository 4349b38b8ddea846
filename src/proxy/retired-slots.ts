/** What a pod keeps for the sake of connections that outlive their Service, their network or their gateway. */
import { findFlows } from '../linux/conntrack';
import type { Netns } from '../linux/netns';
import { listLinks } from '../linux/rtnetlink/links';
import { listRoutes } from '../linux/rtnetlink/routes';
import { type Address, FAMILIES, type Family, familyOf } from '../model/net/address';
import { keepingLayout } from './gateway/plan';
import { returnPath } from './gateway/return-paths';
import { NO_VIPS } from './difference';
import { FIRST_RETURN_SLOT, isOurMark, isOurTable, ROUTE_PROTOCOL, slotOfMark, tableOf } from './marks';
import type { Uplink, NetworkPlan, Plan } from './services/plan';
import { assignSlots, type HeldSlot } from './slots';

/** Settles the slots of the wanted paths, and adds a retired path for each other slot that is held. Pure. */
export function withRetiredPaths(
  wanted: readonly NetworkPlan[],
  held: readonly HeldSlot[],
  uplinkBy: (interfaces: readonly string[], family: Family) => Uplink,
  previous?: Plan,
): Plan {
  const { paths, retired } = assignSlots(wanted, held);
  for (const { family, slot, interfaces, gateway } of retired) {
    const uplink = uplinkBy(interfaces, family);
    const path = gateway
      ? returnPath(slot, { kind: 'return', ...gateway }, uplink, uplink.links[0])
      : { family, slot, uplink, vips: NO_VIPS };
    paths.push({ ...path, interfaces, retired: true });
  }
  paths.sort((a, b) => (a.family === b.family ? a.slot - b.slot : a.family < b.family ? -1 : 1));
  return keepingLayout(paths, previous);
}

/** For a sandbox whose list of slots is lost: its networks' slots, as its routing tables show them. */
export function readSlotsInKernel(netns: Netns): HeldSlot[] {
  const routes = listRoutes(netns).filter(
    ({ protocol, table }) =>
      protocol === ROUTE_PROTOCOL && isOurTable(table) && table < tableOf(FIRST_RETURN_SLOT),
  );
  const links = routes.length > 0 ? listLinks(netns) : [];
  return FAMILIES.flatMap((family) => {
    const own = routes.filter(({ destination }) => familyOf(destination.address) === family);
    return [...new Set(own.map(({ table }) => table))].map((table) => {
      // The link that has the default route came first.
      const indexes = own
        .filter((route) => route.table === table)
        .sort((a, b) => a.destination.length - b.destination.length)
        .map(({ linkIndex }) => linkIndex);
      const used = [...new Set(indexes)].flatMap((index) => links.find((link) => link.index === index) ?? []);
      return { family, slot: table - tableOf(0), interfaces: used.map(({ name }) => name) };
    });
  });
}

/** What a namespace's open connections still use. */
export interface Usage {
  readonly hasPath: (path: NetworkPlan) => boolean;
  /** The addresses that they were made to. */
  readonly addresses: ReadonlySet<Address>;
}

export async function readUsage(netns: Netns): Promise<Usage> {
  const [slots, addresses] = [new Set<string>(), new Set<Address>()];
  await findFlows(netns, ({ mark, address, hasEnded }) => {
    if (hasEnded) return undefined;
    if (isOurMark(mark)) slots.add(`${familyOf(address)} ${slotOfMark(mark)}`);
    addresses.add(address);
    return undefined;
  });
  return { hasPath: ({ family, slot }) => slots.has(`${family} ${slot}`), addresses };
}
