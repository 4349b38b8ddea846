import { difference, type PortChange, StepMemo } from '../difference';
import { Memo } from '../memo';
import { countEndpoints, endpointDigits, type Front } from '../service';
import { type ElementList, writeElements } from './elements';
import { Changes } from './messages';
import { hostWord, type Verdict } from './objects';
import { affinityOf, pickChain, pickName, type Place, portKey, portVerdict, setNames } from './ports';

/** The messages that take one path from some fronts to others. They are the same bytes for every pod. */
export interface EncodedStep {
  readonly changes: Buffer;
  /** For a second transaction: before Linux 6.2 a chain can't go in the one that removes its last reference. */
  readonly leftovers: Buffer;
  /** The chains and sets that `changes` makes sure of. */
  readonly declared: ReadonlySet<string>;
}

export interface Census {
  readonly ports: number;
  readonly backends: number;
  /** The numbers of backends that some port has. */
  readonly counts: ReadonlySet<number>;
}

const steps = new StepMemo<EncodedStep>();
const censuses = new Memo<readonly Front[], Census>();

export function census({ family }: Place, fronts: readonly Front[]): Census {
  return censuses.get(fronts, 0, () => {
    const result = { ports: 0, backends: 0, counts: new Set<number>() };
    for (const { ports } of fronts) {
      for (const port of ports) {
        const count = countEndpoints(port.backends, family);
        result.ports++;
        result.backends += count;
        if (count > 0) result.counts.add(count);
      }
    }
    return result;
  });
}

export function encodeStep(place: Place, before: readonly Front[], after: readonly Front[]): EncodedStep {
  return steps.get(before, after, place.slot, () => {
    const { added, removed, ports } = difference(before, after);
    const step = {
      changes: new Changes(place.family),
      leftovers: new Changes(place.family),
      declared: new Set<string>(),
    };
    const { changes } = step;
    const names = setNames(place.slot);
    const [had, needs] = [census(place, before).counts, census(place, after).counts];

    const picks = [...needs].filter((count) => !had.has(count)).map((count) => pickChain(place, count));
    changes.addChains(picks);
    for (const { name } of picks) step.declared.add(name);
    for (const change of ports) changeAffinity(step, place, change);

    writeElements(changes, 'delete', names.fronts, (list) =>
      removed.forEach((address) => list.element(address)),
    );
    writeElements(changes, 'add', names.fronts, (list) => added.forEach((address) => list.element(address)));
    for (const action of ['delete', 'add'] as const) {
      const oriented = action === 'add' ? ports : ports.map(reversed);
      writeElements(changes, action, names.services, (list) =>
        oriented.forEach((change) => newVerdict(list, place, change)),
      );
      writeElements(changes, action, names.backends, (list) =>
        oriented.forEach((change) => newBackends(list, place, change, action)),
      );
    }

    for (const count of had) if (!needs.has(count)) step.leftovers.deleteChain(pickName(place, count));
    return { changes: changes.writer.bytes, leftovers: step.leftovers.writer.bytes, declared: step.declared };
  });
}

/** What a change must delete is what its reverse would add. */
function reversed({ address, before, after }: PortChange): PortChange {
  return { address, before: after, after: before };
}

function newVerdict(list: ElementList, place: Place, { address, before, after }: PortChange): void {
  const verdict = after && portVerdict(place, address, after);
  if (verdict && target(verdict) !== target(before && portVerdict(place, address, before))) {
    list.element(portKey(address, after), verdict);
  }
}

function target(verdict: Verdict | undefined): string | undefined {
  return verdict && 'chain' in verdict ? verdict.chain : verdict?.code;
}

function newBackends(
  list: ElementList,
  { family }: Place,
  { address, before, after }: PortChange,
  action: 'add' | 'delete',
): void {
  if (after === undefined) return;
  const key = portKey(address, after);
  if (before === undefined && action === 'add') {
    list.numbered(key, after.backends, family);
    return;
  }
  const digits = endpointDigits(family);
  for (let start = 0; start < after.backends.length; start += digits) {
    const endpoint = after.backends.slice(start, start + digits);
    if (!before?.backends.startsWith(endpoint, start))
      list.element(key + hostWord(start / digits), `${endpoint}0000`);
  }
}

/** Rewrites the port's chain, but keeps the sets of the backends that stay, and with them their clients. */
function changeAffinity(
  { changes, leftovers, declared }: { changes: Changes; leftovers: Changes; declared: Set<string> },
  place: Place,
  { address, before, after }: PortChange,
): void {
  const old = affinityOf(place, address, before);
  const next = affinityOf(place, address, after);
  if (old) changes.flush(old.chain.name);
  if (next) {
    for (const set of next.sets) changes.addSet(set);
    changes.addChains([next.chain]);
    for (const { name } of [next.chain, ...next.sets]) declared.add(name);
  }
  if (old) {
    for (const { name } of old.sets) if (!declared.has(name)) changes.deleteSet(name);
    if (!next) leftovers.deleteChain(old.chain.name);
  }
}
