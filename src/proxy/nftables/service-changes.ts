import { ChangeMemo, difference, type PortChange, type VipChange } from '../difference';
import type { ServiceAddress } from '../services/service';
import { dataText } from './digest-text';
import { type ElementList, writeElements } from './netlink/elements';
import { TableWriter } from './netlink/messages';
import type { Data } from './netlink/objects';
import { elementsOf, itemDigits, type SetElement } from './service-elements';
import { serviceObjects } from './service-objects';
import { type PlanKey, SERVICE_SETS, type ServiceSet, setName, tableFor } from './set-keys';

/** The messages that take one plan from some VIPs to others. They are the same bytes for every pod. */
export interface EncodedChange {
  readonly changes: Buffer;
  /** For a second transaction: before Linux 6.2 a chain can't go in the one that removes its last reference. */
  readonly leftovers: Buffer;
  /** Some client may now be remembered with a backend that it should no longer reach. */
  readonly endsAffinity: boolean;
}

/** An entry that the kernel lacks, and the value that it has for that key instead. */
type Missing = SetElement & { readonly instead?: Data };

const encoded = new ChangeMemo<EncodedChange>();

export function encodeServiceChange(
  planKey: PlanKey,
  before: readonly ServiceAddress[],
  after: readonly ServiceAddress[],
): EncodedChange {
  return encoded.get(before, after, planKey.slot, () => {
    const table = tableFor('services', planKey.family);
    const [changes, leftovers] = [new TableWriter(table), new TableWriter(table)];
    const [had, needs] = [serviceObjects(planKey, before), serviceObjects(planKey, after)];
    const { vips, ports } = difference(before, after);

    for (const set of needs.sets) if (!had.sets.some(({ name }) => name === set.name)) changes.addSet(set);
    changes.addChains([...needs.chains].flatMap(([name, chain]) => (had.chains.has(name) ? [] : chain())));
    for (const [action, entries] of changedEntries(planKey, vips)) {
      for (const set of SERVICE_SETS) {
        const digits = itemDigits(set, planKey.family);
        writeElements(changes, action, setName(set, planKey), (list) =>
          entries.get(set)?.forEach((entry) => writeEntry(list, entry, digits)),
        );
      }
    }

    for (const name of had.chains.keys()) if (!needs.chains.has(name)) leftovers.deleteChain(name);
    for (const { name } of had.sets)
      if (!needs.sets.some((set) => set.name === name)) leftovers.deleteSet(name);
    return {
      changes: changes.writer.bytes,
      leftovers: leftovers.writer.bytes,
      endsAffinity: ports.some(endsAffinity),
    };
  });
}

/** What a change must delete is what its reverse would add. */
function changedEntries(
  planKey: PlanKey,
  vips: readonly VipChange[],
): ['delete' | 'add', Map<ServiceSet, Missing[]>][] {
  const [deleted, added] = [new Map<ServiceSet, Missing[]>(), new Map<ServiceSet, Missing[]>()];
  for (const { before, after } of vips) {
    const old = before ? elementsOf(planKey, before) : [];
    const next = after ? elementsOf(planKey, after) : [];
    noteMissing(deleted, next, old);
    noteMissing(added, old, next);
  }
  return [
    ['delete', deleted],
    ['add', added],
  ];
}

function noteMissing(missing: Map<ServiceSet, Missing[]>, present: SetElement[], wanted: SetElement[]): void {
  const values = present.length > 0 && new Map(present.map(({ set, key, value = '' }) => [set + key, value]));
  for (const entry of wanted) {
    const instead = values ? values.get(entry.set + entry.key) : undefined;
    if (instead !== undefined && dataText(instead) === dataText(entry.value ?? '')) continue;
    const item = instead === undefined ? entry : { ...entry, instead };
    if (!missing.get(entry.set)?.push(item)) missing.set(entry.set, [item]);
  }
}

function writeEntry(list: ElementList, { key, value, instead }: Missing, digits: number | undefined): void {
  if (digits === undefined || typeof value !== 'string') list.element(key, value);
  else list.numbered(key, value, digits, typeof instead === 'string' ? instead : '');
}

function endsAffinity({ before, after }: PortChange): boolean {
  return Boolean(
    before?.affinitySeconds && !(after?.affinitySeconds && after.backends.startsWith(before.backends)),
  );
}
