import { planChanges, vipsOf } from '../difference';
import { findPlan, type NetworkPlan, NO_VIPS, type Section } from '../section';
import { AFFINITY_MAP, affinityMap } from './affinity';
import type { TableContents } from './netlink/listing';
import { TableWriter } from './netlink/messages';
import { Field, type NamedSet, type NftTable } from './netlink/objects';
import { encodeServiceChange } from './service-changes';
import { serviceObjects } from './service-objects';
import { portFields, setName } from './set-keys';
import { writeStaticChange } from './static-changes';
import { NO_RULES, staticRules } from './static-rules';

/** An overflow is slow. With this many, only a network whose growth the agent counts as a large change can have one. */
const MIN_BUCKETS = 2048;
/** The kernel gives a set a power of two of buckets, and fills them to this part at most. */
const MAX_LOAD = 0.75;
const MIN_ROOM = 1.2;

/** The messages of one change to one family's table. */
export interface TableChange {
  readonly changes: readonly Buffer[];
  /** For a second transaction. */
  readonly leftovers: readonly Buffer[];
  /** Some client may now be remembered with a backend that it should no longer reach. */
  readonly endsAffinity: boolean;
}

export function hasAffinity({ plans }: Section): boolean {
  return plans.some((plan) => serviceObjects(plan, plan.vips).hasAffinity);
}

/** Makes a section's table right, whatever is there now. The section's plans are of the table's family. */
export function encodeTable(
  table: NftTable,
  wanted: Section,
  present: TableContents | undefined,
): TableChange {
  const [changes, leftovers] = [new TableWriter(table), new TableWriter(table)];
  const { plans } = wanted;
  const rules = staticRules(wanted);
  const keepsAffinity = present?.flags === 0 && present.sets.includes(AFFINITY_MAP) && hasAffinity(wanted);
  if (keepsAffinity) {
    // Clients' affinity lives in a map, and would go with the table. So empty it around that.
    const staying = new Set([
      ...rules.chains.map(({ name }) => name),
      ...plans.flatMap((plan) => [...serviceObjects(plan, plan.vips).chains.keys()]),
    ]);
    changes.flush();
    for (const set of present.sets) if (set !== AFFINITY_MAP) changes.deleteSet(set);
    for (const { name, isBase } of present.chains) {
      if (isBase) changes.deleteChain(name);
      else if (!staying.has(name)) leftovers.deleteChain(name);
    }
  } else if (present) {
    changes.deleteTable();
  }
  if (plans.length > 0) {
    changes.addTable();
    if (!keepsAffinity && hasAffinity(wanted)) changes.addSet(affinityMap(table.family));
    for (const set of plans.flatMap(setsOf)) changes.addSet(set);
    writeStaticChange(changes, leftovers, NO_RULES, rules);
  }
  return {
    changes: [
      changes.writer.bytes,
      ...plans.map((plan) => encodeServiceChange(plan, NO_VIPS, plan.vips).changes),
    ],
    leftovers: [leftovers.writer.bytes],
    endsAffinity: keepsAffinity,
  };
}

/** Takes a section's table from some plans to others. */
export function encodeDifference(table: NftTable, before: Section, wanted: Section): TableChange {
  const plans = planChanges(before.plans, wanted.plans);
  const services = plans.map((each) =>
    encodeServiceChange(each.plan, vipsOf(each.before), vipsOf(each.after)),
  );
  const [had, needs] = [hasAffinity(before), hasAffinity(wanted)];
  const around =
    had === needs && staticRules(before) === staticRules(wanted)
      ? { changes: [], leftovers: [] }
      : encodeAroundServices(table, before, wanted);
  return {
    changes: [...around.changes, ...services.map(({ changes }) => changes)],
    leftovers: [...services.map(({ leftovers }) => leftovers), ...around.leftovers],
    endsAffinity: needs && services.some(({ endsAffinity }) => endsAffinity),
  };
}

/** What must be there before the Services' elements change, and what can go only afterwards. */
function encodeAroundServices(
  table: NftTable,
  before: Section,
  wanted: Section,
): Omit<TableChange, 'endsAffinity'> {
  const [changes, leftovers] = [new TableWriter(table), new TableWriter(table)];
  const setsOnlyIn = (section: Section, other: Section): NamedSet[] => [
    ...section.plans.filter((plan) => !findPlan(other.plans, plan)).flatMap(setsOf),
    ...(hasAffinity(section) && !hasAffinity(other) ? [affinityMap(table.family)] : []),
  ];
  for (const set of setsOnlyIn(wanted, before)) changes.addSet(set);
  writeStaticChange(changes, leftovers, staticRules(before), staticRules(wanted));
  for (const { name } of setsOnlyIn(before, wanted)) leftovers.deleteSet(name);
  return { changes: [changes.writer.bytes], leftovers: [leftovers.writer.bytes] };
}

/** Whether a set would most likely overflow. */
export function outgrows(before: Section, wanted: Section): boolean {
  return wanted.plans.some((plan) => {
    const room = capacitiesOf(findPlan(before.plans, plan) ?? plan);
    return sizesOf(plan).some((size, set) => size > (room[set] ?? Infinity));
  });
}

function setsOf(plan: NetworkPlan): NamedSet[] {
  if (plan.role?.kind === 'return') return [];
  const address = Field[plan.family];
  const port = portFields(plan.family);
  const [vips, services, backends] = capacitiesOf(plan);
  return [
    { name: setName('vips', plan), key: [address], capacity: vips },
    { name: setName('services', plan), key: port, value: 'verdict', capacity: services },
    {
      name: setName('backends', plan),
      key: [...port, Field.index],
      value: [address, Field.port],
      capacity: backends,
    },
  ];
}

function sizesOf(plan: NetworkPlan): number[] {
  const { ports, backends } = serviceObjects(plan, plan.vips);
  return [plan.vips.length, ports, backends];
}

/**
 * A pod's sets have room to grow by a fifth, and all the room that their buckets allow. The change that overflows one is
 * applied whole, which doubles it. A gateway's have no capacity: they load more slowly, but never need that.
 */
function capacitiesOf(plan: NetworkPlan): number[] {
  const bucketsFor = (size: number): number => 2 ** Math.ceil(Math.log2((size * MIN_ROOM) / MAX_LOAD));
  return plan.role ? [] : sizesOf(plan).map((size) => MAX_LOAD * Math.max(MIN_BUCKETS, bucketsFor(size)));
}
