import {
  closeSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { hasCode } from '../model/errors';
import { isJsonObject } from '../model/typed-json';

export const STATE_VERSION = 1;
export const UNFINISHED_SUFFIX = '.tmp';

/** A state file that must not be used: a later release wrote it, or it is damaged. */
export class UnusableFile extends Error {
  constructor(
    readonly path: string,
    readonly kind: 'newer' | 'damaged',
    detail: string,
  ) {
    super(`${path} is ${kind === 'newer' ? 'from a newer release of Byway' : 'damaged'}: ${detail}`);
  }
}

/** Gives `undefined` for a file that is absent, and throws `UnusableFile` for one that fails `isValid`. */
export function readVersioned<T>(path: string, isValid: (content: unknown) => content is T): T | undefined {
  let content: unknown;
  try {
    content = JSON.parse(readFileSync(path, 'utf8'));
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    if (hasCode(error, 'EISDIR') || error instanceof SyntaxError)
      throw new UnusableFile(path, 'damaged', 'not JSON');
    throw error;
  }
  const version = isJsonObject(content) ? content.version : undefined;
  if (typeof version === 'number' && version > STATE_VERSION) {
    throw new UnusableFile(path, 'newer', `format ${version}, and this release reads ${STATE_VERSION}`);
  }
  if (version !== STATE_VERSION) throw new UnusableFile(path, 'damaged', 'no format version');
  if (!isValid(content)) throw new UnusableFile(path, 'damaged', 'a field is missing or wrong');
  return content;
}

/**
 * Replaces a file by rename, so that a reader sees all of the old or all of the new. The caller is the
 * path's only writer. `durable` waits for the disk, so that a power cut can't empty the file or lose its name.
 */
export function writeVersioned(path: string, content: object, { durable = false } = {}): void {
  const unfinished = path + UNFINISHED_SUFFIX;
  const { fd, firstMade } = openMakingDirectories(unfinished, 'w');
  try {
    writeFileSync(fd, JSON.stringify({ version: STATE_VERSION, ...content }));
    if (durable) fsyncSync(fd);
    renameSync(unfinished, path);
    if (durable) syncDirectories(path, firstMade ?? path);
  } catch (cause) {
    rmSync(unfinished, { force: true });
    throw new Error(`write ${path}`, { cause });
  } finally {
    closeSync(fd);
  }
}

/** Opens a file for root alone, making its directories if need be. */
export function openCreating(path: string, flags: string | number): number {
  return openMakingDirectories(path, flags).fd;
}

function openMakingDirectories(path: string, flags: string | number): { fd: number; firstMade?: string } {
  try {
    return { fd: openSync(path, flags, 0o600) };
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
    const firstMade = mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    return { fd: openSync(path, flags, 0o600), firstMade };
  }
}

/** A name is on disk once the directory that holds it is. This syncs the names from `path` up to `top`. */
function syncDirectories(path: string, top: string): void {
  const fd = openSync(dirname(path), 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
  if (dirname(path).length >= top.length && dirname(path) !== path) syncDirectories(dirname(path), top);
}
