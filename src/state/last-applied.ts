import { readSync, writeSync } from 'node:fs';
import { isJsonObject, isListOf } from '../model/typed-json';
import { type DataplaneName, isDataplaneName } from '../proxy/dataplane';
import type { Digest } from '../proxy/digest';
import { STATE_VERSION } from './files';
import type { FileLock } from './lock';

/**
 * What was last applied to a sandbox. It is the content of the container's lock file, and is overwritten
 * in place under that lock: a rename for each pod would cost more than the change that it records.
 */
export interface Stamp {
  /** Every back end that may have rules in the namespace. */
  readonly dataplanes: readonly DataplaneName[];
  /** Both are absent while an apply is under way, and after one that failed. */
  readonly rules?: Digest;
  readonly routes?: Digest;
}

export const STAMP_BYTES = 256;
const buffer = Buffer.alloc(STAMP_BYTES);

/** Equal stamps have equal texts. All have one length, so a write needs no truncation and no new block. */
export function stampText({ dataplanes: backends, rules, routes }: Stamp): string {
  return `${JSON.stringify({ version: STATE_VERSION, backends, rules, routes }).padEnd(STAMP_BYTES - 1)}\n`;
}

export function readStampText(lock: Pick<FileLock, 'fd'>): string {
  return buffer.toString('latin1', 0, readSync(lock.fd, buffer, 0, STAMP_BYTES, 0));
}

export function writeStampText(lock: Pick<FileLock, 'fd'>, text: string): void {
  writeSync(lock.fd, text, 0, 'latin1');
}

/** A stamp that is absent, damaged or newer says nothing, and the next apply is then whole. */
export function parseStamp(text: string): Stamp {
  let content: unknown;
  try {
    content = JSON.parse(text);
  } catch {
    return { dataplanes: [] };
  }
  if (
    !isJsonObject(content) ||
    content.version !== STATE_VERSION ||
    !isListOf(content.backends, isDataplaneName)
  ) {
    return { dataplanes: [] };
  }
  const { backends, rules, routes } = content;
  return typeof rules === 'number' && typeof routes === 'number'
    ? { dataplanes: backends, rules, routes }
    : { dataplanes: backends };
}
