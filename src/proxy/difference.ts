import { isDeepStrictEqual } from 'node:util';
import type { Address } from '../model/net/address';
import { Memo } from './memo';
import { findPlan, type NetworkPlan, NO_VIPS, type Section } from './section';
import { byProtocolAndPort, type Port, type ServiceAddress } from './services/service';

/** One slot, before and after a change. At least one of the two is there, and `plan` is the later of those. */
export interface PlanChange {
  readonly plan: NetworkPlan;
  readonly before: NetworkPlan | undefined;
  readonly after: NetworkPlan | undefined;
}

export function planChanges(before: readonly NetworkPlan[], after: readonly NetworkPlan[]): PlanChange[] {
  return [
    ...after.map((plan) => ({ plan, before: findPlan(before, plan), after: plan })),
    ...before
      .filter((plan) => !findPlan(after, plan))
      .map((plan) => ({ plan, before: plan, after: undefined })),
  ];
}

export function vipsOf(plan: NetworkPlan | undefined): readonly ServiceAddress[] {
  return plan?.vips ?? NO_VIPS;
}

/**
 * `wanted`, made of the objects of `before` wherever they are equal, and `before` itself if all are. What is
 * written and what is hashed again is then decided by identity.
 */
export function reusing(before: Section, wanted: Section): Section {
  const plans = wanted.plans.map((plan) => {
    const old = findPlan(before.plans, plan);
    if (old === undefined) return plan;
    const reuse = <Key extends 'uplink' | 'role' | 'interfaces'>(key: Key): NetworkPlan[Key] =>
      (isEqual(old[key], plan[key]) ? old : plan)[key];
    const next = { ...plan, uplink: reuse('uplink'), role: reuse('role'), interfaces: reuse('interfaces') };
    const keys = ['uplink', 'role', 'interfaces', 'vips', 'retired'] as const;
    return keys.every((key) => old[key] === next[key]) ? old : next;
  });
  const isSame = plans.length === before.plans.length && plans.every((plan, at) => plan === before.plans[at]);
  return isSame && before.policy === wanted.policy ? before : { ...wanted, plans };
}

/** Once a pod's links have been read again, its new objects meet their older equals at every change. */
const olderEquals = new WeakMap<object, object>();

function isEqual(old: object | undefined, next: object | undefined): boolean {
  if (old === next || !old || !next) return old === next;
  if (olderEquals.get(next) !== old && isDeepStrictEqual(old, next)) olderEquals.set(next, old);
  return olderEquals.get(next) === old;
}

export interface PortChange {
  readonly address: Address;
  readonly before: Port | undefined;
  readonly after: Port | undefined;
}

export interface VipChange {
  readonly before: ServiceAddress | undefined;
  readonly after: ServiceAddress | undefined;
}

export interface Difference {
  readonly added: readonly ServiceAddress[];
  readonly removed: readonly ServiceAddress[];
  /** Those that were added or removed, or have a port that changed. */
  readonly vips: readonly VipChange[];
  /** Includes the ports of added and removed VIPs. */
  readonly ports: readonly PortChange[];
}

type MutableDifference = { [Key in keyof Difference]: Difference[Key][number][] };

/** Remembers what was made of a pair of VIPs, so that all pods that make the same change share the work. */
export class ChangeMemo<Result> {
  readonly #results = new Memo<readonly ServiceAddress[], WeakMap<readonly ServiceAddress[], Result>>();

  get(
    before: readonly ServiceAddress[],
    after: readonly ServiceAddress[],
    variant: number,
    compute: () => Result,
  ): Result {
    const results = this.#results.get(after, variant, () => new WeakMap());
    let result = results.get(before);
    if (result === undefined) results.set(before, (result = compute()));
    return result;
  }
}

const differences = new ChangeMemo<Difference>();

/** What differs between two sorted lists of VIPs. Vips that kept their identity cost one comparison. */
export function difference(before: readonly ServiceAddress[], after: readonly ServiceAddress[]): Difference {
  return differences.get(before, after, 0, () => {
    const result: MutableDifference = { added: [], removed: [], vips: [], ports: [] };
    for (let i = 0, j = 0; i < before.length || j < after.length;) {
      let old = before[i];
      let next = after[j];
      if (old !== next && old && next && old.address !== next.address) {
        if (old.address < next.address) next = undefined;
        else old = undefined;
      }
      if (old) i++;
      if (next) j++;
      if (old !== next) noteChange(result, old, next);
    }
    return result;
  });
}

function noteChange(
  result: MutableDifference,
  before: ServiceAddress | undefined,
  after: ServiceAddress | undefined,
): void {
  const isReplaced = !before || !after || before.outside !== after.outside;
  if (isReplaced && before) result.removed.push(before);
  if (isReplaced && after) result.added.push(after);
  const known = result.ports.length;
  const address = (before ?? after)?.address;
  if (address !== undefined) notePorts(result, address, before?.ports ?? [], after?.ports ?? []);
  if (isReplaced || result.ports.length > known) result.vips.push({ before, after });
}

function notePorts(
  result: MutableDifference,
  address: Address,
  old: readonly Port[],
  next: readonly Port[],
): void {
  for (let i = 0, j = 0; i < old.length || j < next.length;) {
    const [a, b] = [old[i], next[j]];
    const order = a && b ? byProtocolAndPort(a, b) : a ? -1 : 1;
    const before = order <= 0 ? old[i++] : undefined;
    const after = order >= 0 ? next[j++] : undefined;
    if (!before || !after || !samePort(before, after)) result.ports.push({ address, before, after });
  }
}

function samePort(a: Port, b: Port): boolean {
  return (
    a.backends === b.backends &&
    a.draining === b.draining &&
    a.drop === b.drop &&
    a.affinitySeconds === b.affinitySeconds
  );
}
