import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeError, hasCode } from '../model/errors';
import { chainOf, parseConfig, type PluginChain } from '../model/npwg/attachment-config';
import { type JsonObject, stringField } from '../model/typed-json';

/** Reads an attachment's `spec.config`, or for an empty one the file in `confDir` that has its name. */
export function loadAttachmentConfig(text: string, objectName: string, confDir: string): PluginChain {
  if (text.trim() !== '') return chainOf(parseConfig(text), objectName);
  const unreadable: string[] = [];
  for (const file of configFiles(confDir)) {
    let config: JsonObject;
    try {
      config = parseConfig(readFileSync(join(confDir, file), 'utf8'));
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
