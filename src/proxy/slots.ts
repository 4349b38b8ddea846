/**
 * A slot is a plan's connection mark and routing table. Connections carry the mark, so a slot stays with the
 * same links for as long as any connection may use it, whatever becomes of networks and Services. Pure.
 */
import type { Address, Family } from '../model/net/address';
import { FIRST_RETURN_SLOT, SLOT_COUNT } from './marks';
import type { NetworkPlan } from './section';

/** What a slot was given for. */
export interface HeldSlot {
  readonly family: Family;
  readonly slot: number;
  readonly interfaces: readonly string[];
  /** For a return path. */
  readonly gateway?: { readonly mac: string; readonly address: Address };
}

/** A gateway's own plan has none: it never changes. */
export function heldSlotsOf(plans: readonly NetworkPlan[]): HeldSlot[] {
  return plans.filter(({ role }) => role?.kind !== 'gateway').map(heldSlotOf);
}

export function areSameSlots(slots: readonly HeldSlot[], others: readonly HeldSlot[] | undefined): boolean {
  const isLike = (one: HeldSlot, other: HeldSlot | undefined): boolean =>
    one.slot === other?.slot && one.gateway?.address === other.gateway?.address && hasSameUse(one, other);
  return slots.length === others?.length && slots.every((slot, index) => isLike(slot, others[index]));
}

function heldSlotOf({ family, slot, interfaces = [], role }: NetworkPlan): HeldSlot {
  const gateway = role?.kind === 'return' ? { mac: role.mac, address: role.address } : undefined;
  return { family, slot, interfaces, gateway };
}

/**
 * Gives each plan the slot that it held. A new one gets the first that is free, from the one that it has. Those
 * that are `retired` are given away only when there is no other; a return path for which none is left is dropped.
 */
export function assignSlots(
  wanted: readonly NetworkPlan[],
  held: readonly HeldSlot[],
): { plans: NetworkPlan[]; retired: HeldSlot[] } {
  const retired = [...held];
  const claim = (test: (candidate: HeldSlot) => boolean): number | undefined => {
    const index = retired.findIndex(test);
    return index < 0 ? undefined : retired.splice(index, 1)[0]?.slot;
  };
  const kept = wanted.map((plan) => claim((candidate) => hasSameUse(candidate, heldSlotOf(plan))));
  if (retired.length === 0 && wanted.every(({ slot }, index) => slot === kept[index]))
    return { plans: [...wanted], retired };
  const taken = new Set(held.map(({ family, slot }) => `${family} ${slot}`));

  const plans = wanted.flatMap((plan, index) => {
    const { family, role } = plan;
    const first = role ? FIRST_RETURN_SLOT : 0;
    const slot =
      kept[index] ??
      firstFree(first, plan.slot, (each) => taken.has(`${family} ${each}`)) ??
      claim((candidate) => candidate.family === family && candidate.slot >= first);
    if (slot === undefined && role) return [];
    if (slot === undefined) throw new RangeError(`a pod can have Services on ${SLOT_COUNT} networks at most`);
    taken.add(`${family} ${slot}`);
    return slot === plan.slot ? plan : { ...plan, slot };
  });
  return { plans, retired };
}

function hasSameUse({ family, interfaces, gateway }: HeldSlot, other: HeldSlot): boolean {
  return (
    family === other.family &&
    gateway?.mac === other.gateway?.mac &&
    interfaces.length === other.interfaces.length &&
    interfaces.every((name, index) => name === other.interfaces[index])
  );
}

function firstFree(first: number, from: number, isTaken: (slot: number) => boolean): number | undefined {
  const count = SLOT_COUNT - first;
  for (let step = 0; step < count; step++) {
    const slot = first + ((from - first + step) % count);
    if (!isTaken(slot)) return slot;
  }
  return undefined;
}
