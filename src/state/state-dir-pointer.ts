/**
 * A file beside the plugin's binary that names the state directory, where that isn't the default. As an IPAM plugin
 * under Multus, Byway is given only the attachment's config, which is the same for every node.
 */
import { readFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { unlessAbsent } from '../linux/optional-files';

/** Hidden, and no config's `type` may begin with a dot. */
export function pointerPath(binDir: string): string {
  return join(binDir, '.byway-state-dir');
}

/** Gives `undefined` if there is no such file, or if it names no directory. */
export function readPointer(binDir: string): string | undefined {
  const text = unlessAbsent(() => readFileSync(pointerPath(binDir), 'utf8'))?.trim();
  return text !== undefined && isAbsolute(text) ? text : undefined;
}
