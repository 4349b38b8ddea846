/** What a namespace shows of the slots and VIPs that are in use. */
import { findFlows } from '../../linux/conntrack';
import type { Netns } from '../../linux/netns';
import { listLinks } from '../../linux/rtnetlink/links';
import { listRoutes, type Route } from '../../linux/rtnetlink/routes';
import { type Address, FAMILIES, familyOf } from '../../model/net/address';
import { difference, planChanges } from '../difference';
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

export function hasRetired(sections: readonly Section[], routes: readonly Route[]): boolean {
  return plansOf(sections).some(({ retired }) => retired) || routes.some(isRetired);
}

/** Whether this change can retire a plan or a route. `before` may be unknown. */
export function retiresAny(before: readonly Section[] | undefined, wanted: readonly Section[]): boolean {
  if (before === undefined) return true;
  return planChanges(plansOf(before), plansOf(wanted)).some(
    ({ before: old, after }) =>
      old !== undefined &&
      (old.retired !== after?.retired ||
        old.uplink !== after?.uplink ||
        difference(old.vips, after.vips).removed.length > 0),
  );
}

/** What a namespace's open connections depend on. */
export interface InUse {
  /** Each as its family and number. */
  readonly slots: ReadonlySet<string>;
  readonly addresses: ReadonlySet<Address>;
}

export async function findInUse(netns: Netns): Promise<InUse> {
  const [slots, addresses] = [new Set<string>(), new Set<Address>()];
  await findFlows(netns, ({ mark, address, hasEnded }) => {
    if (hasEnded) return undefined;
    if (isOurMark(mark)) slots.add(`${familyOf(address)} ${slotOfMark(mark)}`);
    addresses.add(address);
    return undefined;
  });
  return { slots, addresses };
}

/**
 * Deletes the retired routes that no connection needs. Gives the sections without the retired plans that none needs:
 * the same array if there are no such plans.
 */
export function releaseUnused(
  netns: Netns,
  sections: readonly Section[],
  { slots, addresses }: InUse,
): readonly Section[] {
  const needed = releaseRoutes(netns, listRoutes(netns), addresses);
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
