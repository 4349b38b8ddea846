import type { Family } from '../../model/net/address';
import { NO_VIPS } from '../difference';
import { type NetworkPlan, sameUplink } from '../services/plan';
import { AFFINITY_MAP, affinityMap } from './affinity';
import { census } from './service-objects';
import { writeElements } from './netlink/elements';
import { frameChains, frameSets } from './static-rules';
import type { TableContents } from './netlink/listing';
import { Changes } from './netlink/messages';
import { Field, type NamedSet } from './netlink/objects';
import { portFields, setName } from './set-keys';
import { encodeStep } from './service-changes';

const MIN_CAPACITY = 256;

/** The messages of one change to one family's table. */
export interface TableChange {
  readonly changes: readonly Buffer[];
  /** For a second transaction. */
  readonly leftovers: readonly Buffer[];
  /** Some client may now be remembered with a backend that it should no longer reach. */
  readonly endsAffinity: boolean;
}

export function hasAffinity(paths: readonly NetworkPlan[]): boolean {
  return paths.some((path) => census(path, path.vips).hasAffinity);
}

/** Makes one family's table right, whatever is there now. */
export function encodeTable(
  family: Family,
  paths: readonly NetworkPlan[],
  present: TableContents | undefined,
): TableChange {
  const changes = new Changes(family);
  const leftovers = new Changes(family);
  const frame = frameChains(family, paths);
  const keepsAffinity = present?.flags === 0 && present.sets.includes(AFFINITY_MAP) && hasAffinity(paths);

  if (keepsAffinity) {
    // Clients' affinity lives in a map, and would go with the table. So empty it around that.
    const wanted = new Set([
      ...frame.map(({ name }) => name),
      ...paths.flatMap((path) => [...census(path, path.vips).chains.keys()]),
    ]);
    changes.flush();
    for (const set of present.sets) if (set !== AFFINITY_MAP) changes.deleteSet(set);
    for (const { name, isBase } of present.chains) {
      if (isBase) changes.deleteChain(name);
      else if (!wanted.has(name)) leftovers.deleteChain(name);
    }
  } else if (present) {
    changes.deleteTable();
  }

  if (paths.length > 0) {
    changes.addTable();
    if (!keepsAffinity && hasAffinity(paths)) changes.addSet(affinityMap(family));
    for (const set of paths.flatMap(setsOf)) changes.addSet(set);
    changes.declareChains(frame);
    addFrameSets(changes, paths);
    changes.addRules(frame);
  }
  return {
    changes: [changes.writer.bytes, ...paths.map((path) => encodeStep(path, NO_VIPS, path.vips).changes)],
    leftovers: [leftovers.writer.bytes],
    endsAffinity: keepsAffinity,
  };
}

/** Takes one family's table from some paths to others of the same layout. */
export function encodeDifference(
  family: Family,
  before: readonly NetworkPlan[],
  paths: readonly NetworkPlan[],
): TableChange {
  const steps = paths.map((path, index) => encodeStep(path, before[index]?.vips ?? NO_VIPS, path.vips));
  const changes = steps.map((step) => step.changes);
  const leftovers = steps.map((step) => step.leftovers);
  const [had, needs] = [hasAffinity(before), hasAffinity(paths)];
  if (had !== needs) {
    const map = new Changes(family);
    if (needs) map.addSet(affinityMap(family));
    else map.deleteSet(AFFINITY_MAP);
    if (needs) changes.unshift(map.writer.bytes);
    else leftovers.push(map.writer.bytes);
  }
  if (!sameUplink({ paths: before }, { paths })) changes.unshift(encodeNewFrame(family, paths));
  return { changes, leftovers, endsAffinity: needs && steps.some((step) => step.endsAffinity) };
}

/** Whether a set more than doubles, and so would most likely overflow. */
export function outgrows(before: readonly NetworkPlan[], paths: readonly NetworkPlan[]): boolean {
  return paths.some((path, index) => {
    const old = sizesOf(before[index] ?? path);
    return sizesOf(path).some((size, set) => size > roomFor(old[set] ?? 0));
  });
}

/** The messages that give a table of the same layout other ways out, and leave its Services as they are. */
function encodeNewFrame(family: Family, paths: readonly NetworkPlan[]): Buffer {
  const changes = new Changes(family);
  const frame = frameChains(family, paths);
  for (const { name } of frame) changes.flush(name);
  for (const { name } of paths.flatMap(frameSets)) changes.deleteSet(name);
  addFrameSets(changes, paths);
  changes.addRules(frame);
  return changes.writer.bytes;
}

function addFrameSets(changes: Changes, paths: readonly NetworkPlan[]): void {
  for (const { elements, ...set } of paths.flatMap(frameSets)) {
    const isIntervals = set.kind === 'intervals';
    changes.addSet(isIntervals ? set : { ...set, capacity: Math.max(1, elements.length) });
    writeElements(changes, 'add', set.name, (list) => {
      for (const [key, value] of elements) {
        if (isIntervals) list.interval(key, value);
        else list.element(key, value);
      }
    });
  }
}

/** Each has room to double. The step that overflows one fails, and the next whole apply sizes it anew. */
function setsOf(path: NetworkPlan): NamedSet[] {
  const address = Field[path.family];
  const port = portFields(path.family);
  const [vips, services, backends] = sizesOf(path).map(roomFor);
  return [
    { name: setName('vips', path), key: [address], capacity: vips },
    { name: setName('services', path), key: port, value: 'verdict', capacity: services },
    {
      name: setName('backends', path),
      key: [...port, Field.index],
      value: [address, Field.port],
      capacity: backends,
    },
  ];
}

function sizesOf(path: NetworkPlan): number[] {
  const { ports, backends } = census(path, path.vips);
  return [path.vips.length, ports, backends];
}

function roomFor(count: number): number {
  return Math.max(MIN_CAPACITY, count * 2);
}
