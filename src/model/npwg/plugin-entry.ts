/** What the plugin, the agent and `byway doctor` all read in Byway's entry in a conflist. */
import leven from 'leven';
import { type Problem, quote } from '../problem';
import { POD_ANNOTATIONS } from '../api/names';
import { booleanField, field, isJsonObject, type JsonObject, stringsField } from '../typed-json';

const OWN_KEYS = [
  'attach',
  'network',
  'stateDir',
  'namespaceIsolation',
  'globalNamespaces',
  'confDir',
  'delegateTimeoutSeconds',
  'podResourcesSocket',
  'deviceInfoDir',
];
/** Those of the CNI spec, and those that runtimes and Multus add to any plugin's entry. */
const COMMON_KEYS = [
  ...['type', 'name', 'cniVersion', 'cniVersions', 'capabilities', 'args', 'runtimeConfig', 'prevResult'],
  ...['ipam', 'dns', 'disableCheck', 'disableGC', 'deviceID', 'pciBusID'],
];
/** The spec keeps these for runtimes. */
const RESERVED_PREFIX = 'cni.dev/';
const KEYS = [...OWN_KEYS, ...COMMON_KEYS];
const MAX_REPORTED_KEYS = 8;

/** Whether Byway attaches the networks, rather than Multus. */
export function attachesBy(entry: JsonObject): boolean {
  return booleanField(entry, 'attach') ?? field(entry, 'network') === undefined;
}

/** The namespaces whose attachments every pod may use. Gives `undefined` if isolation is off. */
export function isolationOf(entry: JsonObject): string[] | undefined {
  const globalNamespaces = globalNamespacesOf(entry);
  return booleanField(entry, 'namespaceIsolation') === false ? undefined : globalNamespaces;
}

/** Multus takes a comma list, and without one keeps `default` open to all. A JSON list works too. */
function globalNamespacesOf(entry: JsonObject): string[] {
  const value = field(entry, 'globalNamespaces');
  if (value === undefined || value === '') return ['default'];
  const names = typeof value === 'string' ? [value] : (stringsField(entry, 'globalNamespaces') ?? []);
  return names.flatMap((name) => name.split(/[\s,]+/)).filter((name) => name !== '');
}

/** The keys that have no effect. Letter case doesn't matter, except in a capability. `place` names the entry's file. */
export function unknownKeysIn(entry: JsonObject, place = 'the conflist'): Problem[] {
  const known = new Set(KEYS.map((key) => key.toLowerCase()));
  const keys = Object.keys(entry)
    .filter((key) => !known.has(key.toLowerCase()) && !key.startsWith(RESERVED_PREFIX))
    .map((key) => ({ key, kind: 'key', meant: () => nearest(key, KEYS) }));
  const capabilities = Object.entries(entry)
    .flatMap(([key, value]) => (/^capabilities$/i.test(key) && isJsonObject(value) ? Object.keys(value) : []))
    .filter((key) => key !== POD_ANNOTATIONS && nearest(key, [POD_ANNOTATIONS]))
    .map((key) => ({ key, kind: 'capability', meant: () => POD_ANNOTATIONS }));
  return [...keys, ...capabilities].slice(0, MAX_REPORTED_KEYS).map(({ key, kind, meant }) => {
    const guess = meant();
    return {
      reason: 'UnknownConfigKey',
      cause: `Byway's entry in ${place} has the unknown ${kind} ${quote(key)}, which is ignored${guess ? ` (did you mean "${guess}"?)` : ''}`,
      cure: guess ? 'Correct it' : `Remove it, or use one of ${OWN_KEYS.join(', ')}`,
    };
  });
}

/** A known key that differs in a few letters, or of which `typed` is the beginning or the end. */
export function nearest(typed: string, choices: readonly string[]): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[\s_-]/g, '');
  const word = plain(typed.slice(0, 100));
  const [closest] = choices
    .map((choice) => ({ choice, distance: leven(word, plain(choice)) }))
    .filter(({ choice, distance }) => distance <= Math.max(1, Math.min(3, choice.length / 3)))
    .sort((a, b) => a.distance - b.distance);
  const isPartOf = (choice: string): boolean =>
    plain(choice).startsWith(word) || plain(choice).endsWith(word);
  return closest?.choice ?? (word.length > 5 ? choices.find(isPartOf) : undefined);
}
