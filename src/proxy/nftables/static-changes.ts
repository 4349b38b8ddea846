/** Takes a table's static rules from one state to another, and leaves alone the chains and elements that stay. */
import { dataText } from './digest-text';
import { chainsDigest } from './expected-digest';
import { writeElements } from './netlink/elements';
import type { TableWriter } from './netlink/messages';
import type { FilledSet } from './netlink/objects';
import type { StaticRules } from './static-rules';

/** `leftovers` are for a second transaction, when nothing refers to them any more. */
export function writeStaticChange(
  changes: TableWriter,
  leftovers: TableWriter,
  before: StaticRules,
  after: StaticRules,
): void {
  if (before === after) return;
  const oldChains = new Map(before.chains.map((chain) => [chain.name, chain]));
  const oldSets = new Map(before.sets.map((set) => [set.name, set]));
  const written = after.chains.filter((chain) => {
    const old = oldChains.get(chain.name);
    if (old === undefined) changes.declareChains([chain]);
    else if (chainsDigest([old]) !== chainsDigest([chain])) changes.flush(chain.name);
    else return false;
    return true;
  });
  for (const set of after.sets) writeSet(changes, oldSets.get(set.name), set);
  changes.addRules(written);

  for (const { name } of after.chains) oldChains.delete(name);
  for (const { name } of after.sets) oldSets.delete(name);
  for (const name of oldChains.keys()) {
    changes.flush(name);
    leftovers.deleteChain(name);
  }
  for (const name of oldSets.keys()) leftovers.deleteSet(name);
}

function writeSet(changes: TableWriter, before: FilledSet | undefined, after: FilledSet): void {
  if (before === undefined) changes.addSet(after);
  const old = before?.elements ?? [];
  for (const [action, elements] of [
    ['delete', notIn(after.elements, old)],
    ['add', notIn(old, after.elements)],
  ] as const) {
    writeElements(changes, action, after.name, (list) => {
      for (const [key, value] of elements) {
        if (after.kind === 'intervals') list.interval(key, value);
        else list.element(key, value);
      }
    });
  }
}

function notIn(others: FilledSet['elements'], elements: FilledSet['elements']): FilledSet['elements'] {
  const values = new Map(others.map(([key, value = '']) => [key, dataText(value)]));
  return elements.filter(([key, value = '']) => values.get(key) !== dataText(value));
}
