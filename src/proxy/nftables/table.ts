import type { Family } from '../../model/address';
import { NO_FRONTS } from '../difference';
import type { Path } from '../plan';
import { writeElements } from './elements';
import { frameChains, frameSets } from './frame';
import type { TableContents } from './listing';
import { Changes } from './messages';
import { Field, type NamedSet } from './objects';
import { AFFINITY_PREFIX, setNames } from './ports';
import { census, encodeStep } from './step';

const MIN_CAPACITY = 256;

/** The messages that make one family's table right, whatever is there now. */
export function encodeTable(
  family: Family,
  paths: readonly Path[],
  present: TableContents | undefined,
): { changes: Buffer[]; leftovers: Buffer[] } {
  const steps = paths.map((path) => encodeStep(path, NO_FRONTS, path.fronts));
  const isDeclared = (name: string): boolean => steps.some(({ declared }) => declared.has(name));
  const isKept = (set: string): boolean => set.startsWith(AFFINITY_PREFIX) && isDeclared(set);
  const changes = new Changes(family);
  const leftovers = new Changes(family);
  const frame = frameChains(family, paths);

  if (present?.flags === 0 && present.sets.some(isKept)) {
    // Clients' affinity lives in sets, and would go with the table. So empty it around them.
    changes.flush();
    for (const set of present.sets) if (!isKept(set)) changes.deleteSet(set);
    for (const { name, isBase } of present.chains) {
      if (isBase) changes.deleteChain(name);
      else if (!isDeclared(name) && !frame.some((chain) => chain.name === name)) leftovers.deleteChain(name);
    }
  } else if (present) {
    changes.deleteTable();
  }

  if (paths.length > 0) {
    changes.addTable();
    for (const set of paths.flatMap(setsOf)) changes.addSet(set);
    addFrameSets(changes, paths);
    changes.addChains(frame);
  }
  return {
    changes: [changes.writer.bytes, ...steps.map((step) => step.changes)],
    leftovers: [leftovers.writer.bytes],
  };
}

/** The messages that give a table of the same layout other ways out, and leave its Services as they are. */
export function encodeNewFrame(family: Family, paths: readonly Path[]): Buffer {
  const changes = new Changes(family);
  const frame = paths.length > 0 ? frameChains(family, paths) : [];
  for (const { name } of frame) changes.flush(name);
  for (const { name } of paths.flatMap(frameSets)) changes.deleteSet(name);
  addFrameSets(changes, paths);
  changes.addRules(frame);
  return changes.writer.bytes;
}

function addFrameSets(changes: Changes, paths: readonly Path[]): void {
  for (const { elements, ...set } of paths.flatMap(frameSets)) {
    changes.addSet({ ...set, capacity: Math.max(1, elements.length) });
    writeElements(changes, 'add', set.name, (list) => {
      for (const [key, value] of elements) list.element(key, value);
    });
  }
}

/** Each has room to double. The step that overflows one fails, and the next whole apply sizes it anew. */
function setsOf(path: Path): NamedSet[] {
  const names = setNames(path.slot);
  const address = Field[path.family];
  const port = [address, Field.protocol, Field.port];
  const { ports, backends } = census(path, path.fronts);
  const roomFor = (count: number): number => Math.max(MIN_CAPACITY, count * 2);
  return [
    { name: names.fronts, key: [address], capacity: roomFor(path.fronts.length) },
    { name: names.services, key: port, value: 'verdict', capacity: roomFor(ports) },
    {
      name: names.backends,
      key: [...port, Field.index],
      value: [address, Field.port],
      capacity: roomFor(backends),
    },
  ];
}
