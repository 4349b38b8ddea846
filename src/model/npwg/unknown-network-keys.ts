/** Finds the keys in a pod's networks annotation that have no effect. They fail no ADD, as Multus accepts them. */
import { Annotation } from '../api/names';
import { type Problem, quote } from '../problem';
import { isJsonObject, objectsIn, parseTypedJson } from '../typed-json';
import { BANDWIDTH_KEYS, OPTION_KEYS, PORT_MAPPING_KEYS } from './network-options';
import { nearest } from './plugin-entry';

const ENTRY_KEYS = ['name', 'namespace', 'interface', ...OPTION_KEYS];
/** By the entry's key in lower case. */
const INNER_KEYS = new Map([
  ['portmappings', PORT_MAPPING_KEYS],
  ['bandwidth', BANDWIDTH_KEYS],
]);
const MAX_REPORTED_KEYS = 8;

type UnknownKey = [key: string, known: readonly string[]];

export function unknownNetworkKeys(annotation: string | undefined): Problem[] {
  const unknown = new Map(entriesIn(annotation).flatMap((entry) => unknownIn(entry, ENTRY_KEYS)));
  return [...unknown].slice(0, MAX_REPORTED_KEYS).map(([key, known]) => {
    // As in "macAddress".
    const guess = nearest(key, known) ?? known.find((each) => key.startsWith(each));
    return {
      reason: 'UnknownNetworkKey',
      dedupKey: quote(key),
      cause: `The key ${quote(key)} in the annotation ${Annotation.Networks} is not one that Byway reads${guess ? ` (did you mean "${guess}"?)` : ''}`,
      cure: guess ? 'Correct it, and recreate the pod' : `Remove it, or use one of ${known.join(', ')}`,
    };
  });
}

/** None in the short form, which has no keys, nor in bad JSON, which ADD reports. */
function entriesIn(annotation = ''): unknown[] {
  try {
    return annotation.includes('{') ? objectsIn(parseTypedJson(annotation)) : [];
  } catch {
    return [];
  }
}

function unknownIn(object: unknown, known: readonly string[]): UnknownKey[] {
  return Object.entries(isJsonObject(object) ? object : {}).flatMap(([key, value]): UnknownKey[] => {
    const lower = key.toLowerCase();
    if (!known.some((each) => each.toLowerCase() === lower)) return [[key, known]];
    const inner = INNER_KEYS.get(lower);
    return inner ? [value].flat().flatMap((each) => unknownIn(each, inner)) : [];
  });
}
