import { accessSync, constants } from 'node:fs';
import { isAbsolute, join } from 'node:path';

/** A runtime may give a plugin no PATH, or one without the sbin directories. */
export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** For delegates of a daemon, whose own variables would point them at its credentials and proxies. */
export const CLEAN_ENVIRONMENT = { PATH: SYSTEM_PATH };

let searchPath = SYSTEM_PATH;

/** Says where this process looks for the node's programs, as a PATH does. */
export function setSearchPath(path: string): void {
  searchPath = path;
}

/** Every executable of this name, in the order of the search. A relative directory is never searched. */
export function findPrograms(name: string): string[] {
  return [...new Set(searchPath.split(':'))]
    .filter((directory) => isAbsolute(directory))
    .map((directory) => join(directory, name))
    .filter(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
