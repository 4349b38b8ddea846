import { readFileSync, statSync } from 'node:fs';
import { unlessAbsent } from '../linux/optional-files';
import { describeError } from '../model/errors';
import { usesBywayIpam } from '../model/npwg/ipam';
import { isJsonObject, type JsonObject, objectInJson, objectsIn, parseTypedJson } from '../model/typed-json';
import { PLUGIN_TYPE } from '../model/api/names';
import { onHost } from './paths';

const MAX_FILE_BYTES = 1024 * 1024;

/** A network config on the node: a list, or one plugin alone. */
export interface CniFile {
  /** As the node names it. */
  readonly path: string;
  readonly config: JsonObject;
  readonly plugins: readonly JsonObject[];
  /** Why no runtime could use it. It then has no plugins. */
  readonly error?: string;
}

/** Gives `undefined` for what a runtime passes over: a directory, or a file that has gone. */
export function readCniFile(hostRoot: string, path: string): CniFile | undefined {
  try {
    const file = onHost(hostRoot, path);
    const stats = unlessAbsent(() => statSync(file));
    if (!stats?.isFile()) return undefined;
    if (stats.size > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES} bytes`);
    const text = unlessAbsent(() => readFileSync(file, 'utf8'));
    if (text === undefined) return undefined;
    const config = parseTypedJson(text);
    const plugins = pluginsOf(config);
    if (!isJsonObject(config) || plugins.length === 0) throw new Error('it names no plugin');
    return { path, config, plugins };
  } catch (error) {
    return { path, config: {}, plugins: [], error: describeError(error) };
  }
}

export function pluginsOf(config: unknown): JsonObject[] {
  if (!isJsonObject(config)) return [];
  return objectsIn(config.plugins ?? [config]).filter(({ type }) => typeof type === 'string');
}

export function isByway({ type }: JsonObject): boolean {
  return type === PLUGIN_TYPE;
}

/** Whether running the config needs the binary, as a plugin or as an IPAM plugin. */
export function needsBinary(config: string | undefined): boolean {
  return callsByway(config) || usesBywayIpam(config);
}

/** Of a config's text. One that isn't JSON calls nothing. */
export function callsByway(config: string | undefined): boolean {
  return pluginsOf(objectInJson(config)).some(isByway);
}
