/** The desired state of one network namespace, which `desiredState` gives and a `Programmer` applies. */
import type { Family } from '../model/net/address';
import type { Role } from './gateway/role';
import type { Uplink } from './links/uplink';
import type { PolicyPlan } from './policy/plan';
import type { ServiceAddress } from './services/service';

/** A pod has `policy`, `return-paths` and `services`. A gateway has `gateway` alone. */
export type SectionName = 'policy' | 'services' | 'return-paths' | 'gateway';

/** A part of the desired state that has a digest of its own, and is applied apart from the others. */
export interface Section {
  readonly name: SectionName;
  /** Sorted by family, then slot. */
  readonly plans: readonly NetworkPlan[];
  /** What the section `policy` has in place of those. Absent while nothing selects the pod. */
  readonly policy?: PolicyPlan;
}

/** What one family of one network needs: its Services, a return path through one gateway, or a gateway's rules. */
export interface NetworkPlan {
  readonly family: Family;
  /** Selects the plan's mark and routing table. */
  readonly slot: number;
  /** The interfaces that the slot stays with. Absent on a gateway. */
  readonly interfaces?: readonly string[];
  /** It has no VIPs, and is kept only for the connections that still carry its mark. */
  readonly retired?: true;
  readonly uplink: Uplink;
  /** Sorted by address. Pods that see the same Services share this very array. */
  readonly vips: readonly ServiceAddress[];
  /** Absent: the pod is a client of the VIPs. */
  readonly role?: Role;
}

export const NO_VIPS: readonly ServiceAddress[] = [];

/** The sections that a data plane of any kind has, when they are empty. */
export const NO_SERVICES: readonly Section[] = [
  { name: 'services', plans: [] },
  { name: 'return-paths', plans: [] },
];

/** Applying this takes all that is Byway's out of a pod, or out of a gateway. */
export const NOTHING: readonly Section[] = [...NO_SERVICES, { name: 'policy', plans: [] }];

export function plansOf(sections: readonly Section[]): NetworkPlan[] {
  // It is called many times for each pod and change, and `flatMap` is slow.
  const all: NetworkPlan[] = [];
  for (const { plans } of sections) all.push(...plans);
  return all;
}

export function isEmpty(sections: readonly Section[]): boolean {
  return sections.every(({ plans, policy }) => plans.length === 0 && !policy);
}

export function inFamily({ name, plans }: Section, family: Family): Section {
  return { name, plans: plans.filter((plan) => plan.family === family) };
}

export function findPlan(
  plans: readonly NetworkPlan[],
  { family, slot }: Pick<NetworkPlan, 'family' | 'slot'>,
): NetworkPlan | undefined {
  return plans.find((plan) => plan.family === family && plan.slot === slot);
}
