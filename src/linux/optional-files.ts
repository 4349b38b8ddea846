/** Looking at files that may not be there. */
import { readdirSync } from 'node:fs';
import { hasCode } from '../model/errors';

export function unlessAbsent<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
    throw error;
  }
}

/** Sorted. An absent directory has none. */
export function namesIn(directory: string): string[] {
  return unlessAbsent(() => readdirSync(directory).sort()) ?? [];
}
