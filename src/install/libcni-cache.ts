/** libcni, in a runtime or in Multus, keeps a file for each ADD until its DEL. */
import { readFileSync } from 'node:fs';
import { Annotation, POD_ANNOTATIONS } from '../model/api/names';
import { hasCode } from '../model/errors';
import {
  isJsonObject,
  isList,
  isString,
  type JsonObject,
  objectInJson,
  objectsIn,
  stringsIn,
} from '../model/typed-json';

export const RUNTIME_CACHE = '/var/lib/cni/results';
export const MULTUS_CACHE = '/var/lib/cni/multus/results';

export interface CachedAdd {
  readonly containerId: string;
  /** The text of the conflist that it ran. */
  readonly config: string;
  /** `CNI_ARGS`. */
  readonly args: ReadonlyMap<string, string>;
  /** Older releases of libcni leave it out. */
  readonly netns: string | undefined;
  /** The namespaces that its result puts interfaces in. */
  readonly sandboxes: readonly string[];
  /** The pod's networks annotation, as the runtime had it. */
  readonly networks: string | undefined;
  readonly result: JsonObject | undefined;
}

/** Gives `undefined` for a file that is no entry. libcni writes in place, so it may be one a moment later. */
export function readCachedAdd(file: string): CachedAdd | undefined {
  try {
    return parseCachedAdd(readFileSync(file, 'utf8'));
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'EISDIR')) return undefined;
    throw error;
  }
}

export function parseCachedAdd(text: string): CachedAdd | undefined {
  const entry = objectInJson(text);
  if (entry === undefined || !isString(entry.containerId)) return undefined;
  const { containerId, config, cniArgs, netns, result } = entry;
  const pairs = (isList(cniArgs) ? cniArgs : []).map(stringsIn);
  const interfaces = objectsIn(isJsonObject(result) ? result.interfaces : []);
  return {
    containerId,
    config: isString(config) ? Buffer.from(config, 'base64').toString() : '',
    args: new Map(pairs.map(([key = '', value = '']) => [key, value])),
    netns: isString(netns) ? netns : undefined,
    sandboxes: stringsIn(interfaces.map(({ sandbox }) => sandbox)),
    networks: networksIn(entry.capabilityArgs),
    result: isJsonObject(result) ? result : undefined,
  };
}

function networksIn(capabilityArgs: unknown): string | undefined {
  const annotations = isJsonObject(capabilityArgs) ? capabilityArgs[POD_ANNOTATIONS] : undefined;
  const text = isJsonObject(annotations) ? annotations[Annotation.Networks] : undefined;
  return isString(text) ? text : undefined;
}
