/** What a pod keeps for the sake of connections that outlive their Service, their network or their gateway. */
import type { Family } from '../model/net/address';
import { returnPath } from './gateway/return-paths';
import type { Uplink } from './links/uplink';
import { type NetworkPlan, NO_VIPS } from './section';
import { assignSlots, type HeldSlot } from './slots';

/** Settles the slots of the wanted plans, and adds a retired plan for each other slot that is held. Pure. */
export function withRetiredPlans(
  wanted: readonly NetworkPlan[],
  held: readonly HeldSlot[],
  uplinkBy: (interfaces: readonly string[], family: Family) => Uplink,
): NetworkPlan[] {
  const { plans, retired } = assignSlots(wanted, held);
  for (const { family, slot, interfaces, gateway } of retired) {
    const uplink = uplinkBy(interfaces, family);
    const plan = gateway
      ? returnPath(slot, { kind: 'return', ...gateway }, uplink, uplink.links[0])
      : { family, slot, uplink, vips: NO_VIPS };
    plans.push({ ...plan, interfaces, retired: true });
  }
  return plans.sort((a, b) => (a.family === b.family ? a.slot - b.slot : a.family < b.family ? -1 : 1));
}
