/** Reads an attachment's CNI config. Each function throws an error that says what is wrong with it. */
import { quote } from '../problem';
import {
  booleanField,
  field,
  isJsonObject,
  isString,
  type JsonObject,
  objectField,
  objectsField,
  objectsIn,
  parseTypedJson,
  stringField,
  stringsField,
  withFields,
} from '../typed-json';
import { DELEGATE_VERSIONS, OLDEST_VERSION } from './cni-versions';

const MAX_PLUGINS = 64;

/** An attachment's config, as a list. */
export interface PluginChain {
  readonly name: string;
  readonly cniVersion: string;
  readonly plugins: readonly JsonObject[];
  readonly disableCheck?: boolean;
  readonly disableGC?: boolean;
}

export function parseConfig(text: string): JsonObject {
  const config = parseTypedJson(text);
  if (isJsonObject(config)) return config;
  throw new Error('the config is not a JSON object');
}

/** The config itself and each entry of its list, unchecked. Alone here it doesn't throw: bad text has none. */
export function pluginEntriesOf(text = ''): JsonObject[] {
  try {
    const config = parseConfig(text);
    return [config, ...objectsIn(field(config, 'plugins'))];
  } catch {
    return [];
  }
}

/** The name by which an IPAMClaim refers to the network. It doesn't throw either. */
export function cniNameOf(text: string | undefined, objectName: string): string {
  try {
    return chainOf(parseConfig(text ?? ''), objectName).name;
  } catch {
    return objectName;
  }
}

export function chainOf(config: JsonObject, objectName: string): PluginChain {
  const given = stringField(config, 'name') ?? '';
  const name = given === '' ? objectName : given;
  // IPAM plugins make a directory of it.
  if (!/^[a-zA-Z0-9][\w.-]{0,254}$/.test(name)) {
    throw new Error(`"name" must be letters, digits, "_", "." and "-", not ${quote(name)}`);
  }
  const listed = stringField(config, 'type') ? [config] : objectsField(config, 'plugins');
  if (listed === undefined) throw new Error('the config has neither "type" nor "plugins"');
  if (listed.length > MAX_PLUGINS) throw new Error(`it has more than the limit of ${MAX_PLUGINS} plugins`);
  // An entry of ours is there for nodes with Multus. Here it would wait for the lock that we hold.
  const plugins = listed.map(checkedPlugin).filter((plugin) => plugin.type !== 'byway');
  if (plugins.length === 0) throw new Error('the config lists no plugin that makes an interface');
  return {
    name,
    cniVersion: versionOf(config),
    plugins,
    disableCheck: booleanField(config, 'disableCheck'),
    disableGC: booleanField(config, 'disableGC'),
  };
}

function versionOf(config: JsonObject): string {
  const offered = [stringField(config, 'cniVersion') ?? '', ...(stringsField(config, 'cniVersions') ?? [])]
    .map((version) => version.trim())
    .filter((version) => version !== '');
  if (offered.length === 0) return OLDEST_VERSION;
  const version = DELEGATE_VERSIONS.findLast((known) => offered.includes(known));
  if (version !== undefined) return version;
  throw new Error(`cniVersion ${quote(offered.join(', '))} is none of ${DELEGATE_VERSIONS.join(', ')}`);
}

function checkedPlugin(plugin: JsonObject): JsonObject {
  // A pod's request is merged into these, which must not fail once attaching has begun.
  for (const key of ['capabilities', 'runtimeConfig']) objectField(plugin, key);
  objectField(objectField(plugin, 'args') ?? {}, 'cni');
  const ipamType = stringField(objectField(plugin, 'ipam') ?? {}, 'type');
  if (ipamType) fileName(ipamType);
  return withFields(plugin, { type: fileName(stringField(plugin, 'type')?.trim()) });
}

function fileName(type: string | undefined): string {
  if (isPluginType(type)) return type;
  throw new Error(`a plugin's "type" must be the name of a file in CNI_PATH, not ${quote(type)}`);
}

export function isPluginType(value: unknown): value is string {
  return isString(value) && /^\w[\w.+-]{0,254}$/.test(value);
}
