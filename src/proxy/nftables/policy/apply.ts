import { isDeepStrictEqual } from 'node:util';
import type { Netns } from '../../../linux/netns';
import type { TableFamily } from '../../../linux/nfnetlink';
import { Memo } from '../../memo';
import type { PolicyPlan } from '../../policy/plan';
import { writeElements } from '../netlink/elements';
import { readTableContents, type TableContents } from '../netlink/listing';
import { commit, TableWriter } from '../netlink/messages';
import type { NftTable } from '../netlink/objects';
import { writeStaticChange } from '../static-changes';
import { NO_RULES, type StaticRules } from '../static-rules';
import { readDrops } from './drops';
import { type SetChange, setChanges } from './peer-elements';
import { BRIDGE_TABLE, dropChains, POLICY_TABLE, policyTablesOf } from './tables';

/** A set with a capacity loads faster. The change that overflows one is applied whole, which sizes it anew. */
const MIN_CAPACITY = 64;

const wholes = new Memo<PolicyPlan, Buffer[]>();
const changes = new Memo<PolicyPlan, WeakMap<PolicyPlan, Buffer>>();

/** In one transaction. With `before` it writes only the elements that differ, if the rules are equal. Counts commits. */
export function applyPolicy(
  netns: Netns,
  before: PolicyPlan | undefined,
  wanted: PolicyPlan | undefined,
): number {
  if (before && wanted && isDeepStrictEqual(before.rules, wanted.rules))
    return commit(netns, [encodeChange(before, wanted)]);
  const present = [POLICY_TABLE, BRIDGE_TABLE].flatMap((table) => {
    const contents = readTableContents(netns, table);
    return contents ? { table, contents } : [];
  });
  const load = (clear: typeof emptyTable): number =>
    commit(netns, [
      ...present.map(({ table, contents }) => clear(table, contents, wanted)),
      ...(wanted ? [encodeDropChains(netns, present.length > 0), ...encodeWhole(wanted)] : []),
    ]);
  try {
    return load(emptyTable);
  } catch (error) {
    // Someone has put a chain of theirs under one of our names.
    if (present.length === 0) throw error;
    return load(deleteTable);
  }
}

function deleteTable(table: NftTable<TableFamily>): Buffer {
  const writer = new TableWriter(table);
  writer.deleteTable();
  return writer.writer.bytes;
}

/** The hooks stay. A packet could pass a new hook before the transaction lands, and the old one after it. */
function emptyTable(
  table: NftTable<TableFamily>,
  present: TableContents,
  wanted: PolicyPlan | undefined,
): Buffer {
  const chains = wanted
    ? policyTablesOf(wanted.rules)[table === POLICY_TABLE ? 'inet' : 'bridge'].chains
    : [];
  if (chains.length === 0 || present.flags !== 0) return deleteTable(table);
  const hooks = chains.flatMap(({ name, base }) => (base ? name : []));
  const writer = new TableWriter(table);
  writer.flush();
  for (const set of present.sets) writer.deleteSet(set);
  for (const { name } of present.chains) if (!hooks.includes(name)) writer.deleteChain(name);
  return writer.writer.bytes;
}

/** They go on counting from where the chains that they replace were. */
function encodeDropChains(netns: Netns, hasCounted: boolean): Buffer {
  const writer = new TableWriter(POLICY_TABLE);
  writer.addTable();
  writer.addChains(dropChains(hasCounted ? readDrops(netns) : {}));
  return writer.writer.bytes;
}

function encodeWhole(plan: PolicyPlan): Buffer[] {
  return wholes.get(plan, 0, () => {
    const { inet, bridge } = policyTablesOf(plan.rules);
    const writer = new TableWriter(POLICY_TABLE);
    const filled = setChanges(undefined, plan);
    for (const { set, added } of filled)
      writer.addSet({ ...set, capacity: Math.max(MIN_CAPACITY, added.length * 2) });
    writeSetChanges(writer, filled);
    return [writer.writer.bytes, encodeRules(POLICY_TABLE, inet), encodeRules(BRIDGE_TABLE, bridge)];
  });
}

function encodeRules(table: NftTable<TableFamily>, rules: StaticRules): Buffer {
  const writer = new TableWriter(table);
  if (rules.chains.length > 0) writer.addTable();
  writeStaticChange(writer, writer, NO_RULES, rules);
  return writer.writer.bytes;
}

function encodeChange(before: PolicyPlan, wanted: PolicyPlan): Buffer {
  const known = changes.get(wanted, 0, () => new WeakMap());
  let bytes = known.get(before);
  if (bytes === undefined) {
    const writer = new TableWriter(POLICY_TABLE);
    writeSetChanges(writer, setChanges(before.peers, wanted));
    known.set(before, (bytes = writer.writer.bytes));
  }
  return bytes;
}

function writeSetChanges(writer: TableWriter, sets: readonly SetChange[]): void {
  for (const { set, added, removed } of sets) {
    writeElements(writer, 'delete', set.name, (list) => removed.forEach((key) => list.element(key)));
    writeElements(writer, 'add', set.name, (list) => added.forEach((key) => list.element(key)));
  }
}
