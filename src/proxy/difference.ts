import type { Address } from '../model/address';
import { Memo } from './memo';
import type { Front, Port } from './service';

export const NO_FRONTS: readonly Front[] = [];

export interface PortChange {
  readonly address: Address;
  readonly before: Port | undefined;
  readonly after: Port | undefined;
}

export interface Difference {
  readonly added: readonly Address[];
  readonly removed: readonly Address[];
  /** Includes the ports of added and removed fronts. */
  readonly ports: readonly PortChange[];
}

/** Remembers what was made of a pair of fronts, so that all pods that take the same step share the work. */
export class StepMemo<Result> {
  readonly #steps = new Memo<readonly Front[], WeakMap<readonly Front[], Result>>();

  get(before: readonly Front[], after: readonly Front[], variant: number, compute: () => Result): Result {
    const results = this.#steps.get(after, variant, () => new WeakMap());
    let result = results.get(before);
    if (result === undefined) results.set(before, (result = compute()));
    return result;
  }
}

const differences = new StepMemo<Difference>();

/** What differs between two sorted lists of fronts. Fronts that kept their identity cost one comparison. */
export function difference(before: readonly Front[], after: readonly Front[]): Difference {
  return differences.get(before, after, 0, () => {
    const result = { added: [] as Address[], removed: [] as Address[], ports: [] as PortChange[] };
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
  result: { added: Address[]; removed: Address[]; ports: PortChange[] },
  old: Front | undefined,
  next: Front | undefined,
): void {
  if (next) {
    if (!old) result.added.push(next.address);
    for (const after of next.ports) {
      const before = counterpart(after, old);
      if (!before || !samePort(before, after)) result.ports.push({ address: next.address, before, after });
    }
  }
  if (old) {
    if (!next) result.removed.push(old.address);
    for (const before of old.ports) {
      if (!counterpart(before, next)) result.ports.push({ address: old.address, before, after: undefined });
    }
  }
}

function counterpart({ protocol, port }: Port, front: Front | undefined): Port | undefined {
  return front?.ports.find((other) => other.protocol === protocol && other.port === port);
}

function samePort(a: Port, b: Port): boolean {
  return (
    a.backends === b.backends &&
    a.draining === b.draining &&
    a.drop === b.drop &&
    a.affinitySeconds === b.affinitySeconds
  );
}
