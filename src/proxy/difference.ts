import type { Address } from '../model/net/address';
import { Memo } from './memo';
import { byProtocolAndPort, type ServiceAddress, type Port } from './services/service';

export const NO_VIPS: readonly ServiceAddress[] = [];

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

type Draft = { [Key in keyof Difference]: Difference[Key][number][] };

/** Remembers what was made of a pair of VIPs, so that all pods that take the same step share the work. */
export class StepMemo<Result> {
  readonly #steps = new Memo<readonly ServiceAddress[], WeakMap<readonly ServiceAddress[], Result>>();

  get(
    before: readonly ServiceAddress[],
    after: readonly ServiceAddress[],
    variant: number,
    compute: () => Result,
  ): Result {
    const results = this.#steps.get(after, variant, () => new WeakMap());
    let result = results.get(before);
    if (result === undefined) results.set(before, (result = compute()));
    return result;
  }
}

const differences = new StepMemo<Difference>();

/** What differs between two sorted lists of VIPs. Vips that kept their identity cost one comparison. */
export function difference(before: readonly ServiceAddress[], after: readonly ServiceAddress[]): Difference {
  return differences.get(before, after, 0, () => {
    const result: Draft = { added: [], removed: [], vips: [], ports: [] };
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
  result: Draft,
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

function notePorts(result: Draft, address: Address, old: readonly Port[], next: readonly Port[]): void {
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
