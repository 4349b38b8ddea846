import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeError, hasCode } from '../model/errors';
import { quote } from '../model/mistake';
import {
  booleanField,
  isJsonObject,
  objectField,
  objectsField,
  parseTypedJson,
  stringField,
  stringsField,
  withFields,
  type JsonObject,
} from '../model/typed-json';
import { isPluginType, type Chain } from '../state/record';
import { DELEGATE_VERSIONS, OLDEST_VERSION } from './cni-version';

const MAX_PLUGINS = 64;

/** Reads an attachment's `spec.config`, or for an empty one the file in `confDir` that has its name. */
export function loadAttachmentConfig(text: string, objectName: string, confDir: string): Chain {
  if (text.trim() !== '') return chainOf(parseObject(text), objectName);
  const unreadable: string[] = [];
  for (const file of configFiles(confDir)) {
    let config: JsonObject;
    try {
      config = parseObject(readFileSync(join(confDir, file), 'utf8'));
      if (stringField(config, 'name') !== objectName) continue;
    } catch (error) {
      // Another network's broken file mustn't stop this one.
      unreadable.push(`; ${file} is unreadable (${describeError(error)})`);
      continue;
    }
    return chainOf(config, objectName);
  }
  throw new Error(
    `its config is empty, and no file in ${confDir} has "name": "${objectName}"${unreadable.join('')}`,
  );
}

/** Lists before single plugins, as the NPWG spec orders them. */
function configFiles(directory: string): string[] {
  try {
    const files = readdirSync(directory).sort();
    return [/\.conflist$/, /\.(?:conf|json)$/].flatMap((kind) => files.filter((file) => kind.test(file)));
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    throw error;
  }
}

function parseObject(text: string): JsonObject {
  const config = parseTypedJson(text);
  if (isJsonObject(config)) return config;
  throw new Error('the config is not a JSON object');
}

function chainOf(config: JsonObject, objectName: string): Chain {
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
