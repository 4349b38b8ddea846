/** What a namespace shows of the slots and VIPs that are in use. */
import { findFlows } from '../../linux/conntrack';
import type { Netns } from '../../linux/netns';
import { listLinks } from '../../linux/rtnetlink/links';
import { listRoutes, type Route } from '../../linux/rtnetlink/routes';
import { type Address, FAMILIES, familyOf } from '../../model/net/address';
import {
  FIRST_RETURN_SLOT,
  isOurMark,
  isOurTable,
  ROUTE_PROTOCOL,
  routingTableOf,
  slotOfMark,
} from '../marks';
import { type NetworkPlan, plansOf, type Section } from '../section';
import type { HeldSlot } from '../slots';
import { isRetired, releaseRoutes } from './retired-routes';

/** For a sandbox whose list of slots is lost: its networks' slots, as its routing tables show them. */
export function readSlotsInKernel(netns: Netns): HeldSlot[] {
  const routes = listRoutes(netns).filter(
    ({ protocol, table }) =>
      protocol === ROUTE_PROTOCOL && isOurTable(table) && table < routingTableOf(FIRST_RETURN_SLOT),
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
      return { family, slot: table - routingTableOf(0), interfaces: used.map(({ name }) => name) };
    });
  });
}

/**
 * Deletes the retired routes that no connection needs. Gives the sections without the retired plans that none needs:
 * the same array if there are no such plans.
 */
export async function releaseRetired(
  netns: Netns,
  sections: readonly Section[],
  routes: readonly Route[],
): Promise<readonly Section[]> {
  if (!plansOf(sections).some(({ retired }) => retired) && !routes.some(isRetired)) return sections;
  const [slots, addresses] = [new Set<string>(), new Set<Address>()];
  await findFlows(netns, ({ mark, address, hasEnded }) => {
    if (hasEnded) return undefined;
    if (isOurMark(mark)) slots.add(`${familyOf(address)} ${slotOfMark(mark)}`);
    addresses.add(address);
    return undefined;
  });
  const needed = releaseRoutes(netns, routes, addresses);
  const isKept = ({ retired, family, slot, uplink }: NetworkPlan): boolean =>
    !retired ||
    slots.has(`${family} ${slot}`) ||
    needed.some(
      ({ destination, linkIndex }) =>
        familyOf(destination.address) === family && uplink.links.some(({ index }) => index === linkIndex),
    );
  if (plansOf(sections).every(isKept)) return sections;
  return sections.map((section) => ({ ...section, plans: section.plans.filter(isKept) }));
}
