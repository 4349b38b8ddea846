import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { hasCode } from '../model/errors';

/** Empty for a file that is absent, or whose process is. */
export function readIfThere(file: string): string {
  try {
    return readFileSync(file, 'latin1');
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH')) return '';
    throw error;
  }
}

/** By rename, so that a reader sees all of the old or all of the new. It may hold a key or a password. */
export function replaceFile(file: string, text: string): void {
  writeFileSync(`${file}.tmp`, text, { mode: 0o600 });
  renameSync(`${file}.tmp`, file);
}
