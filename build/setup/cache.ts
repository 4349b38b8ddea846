import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const cacheHome = process.env.XDG_CACHE_HOME ?? '';
export const CACHE = join(cacheHome === '' ? join(homedir(), '.cache') : cacheHome, 'byway');

/** Holds a link to each program that set-up fetched or chose. */
export const TOOLS_BIN = join(CACHE, 'bin');

/** A PATH on which those programs come first, and which has the system's `sbin` directories. */
export const TOOLS_PATH = [TOOLS_BIN, '/usr/sbin', '/usr/bin', '/sbin', '/bin'].join(':');

export function toolPath(name: string): string {
  return join(TOOLS_BIN, name);
}

export function hasTool(name: string): boolean {
  return existsSync(toolPath(name));
}
