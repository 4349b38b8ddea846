/** Byway's config files on a node. No other file is ever written or removed. */
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { unlessAbsent } from '../linux/optional-files';
import { hasCode } from '../model/errors';
import { existsOnHost, listOnHost, onHost, type NodePaths } from './paths';
import type { InstallPlan } from './plan';
import { isOwnConflist, OWN_AUXILIARY, type CniConfigs } from './cni-configs';

/** Leaves Byway with this file and no other. Returns what it did, as sentences. */
export function keepOnly(file: InstallPlan['file'], cniConfigs: CniConfigs, paths: NodePaths): string[] {
  if (file === 'keep') return [];
  const { hostRoot } = paths;
  const done: string[] = [];
  // The new one first: the runtime must at no moment fall back on the primary's.
  if (file && write(locate(hostRoot, file.path), `${JSON.stringify(file.content, null, 2)}\n`)) {
    done.push(`wrote ${file.path}`);
  }
  for (const path of ownFiles(cniConfigs, paths).filter((each) => each !== file?.path)) {
    fs.rmSync(locate(hostRoot, path), { force: true });
    if (basename(path) === OWN_AUXILIARY) removeIfEmpty(onHost(hostRoot, dirname(path)));
    done.push(`removed ${path}`);
  }
  return done;
}

export function ownFiles({ files, multus }: CniConfigs, { hostRoot, cniConfDir }: NodePaths): string[] {
  // A chain's directory outlasts the Multus file that named it.
  const chains = new Set([...listOnHost(hostRoot, cniConfDir), multus?.auxiliaryDir ?? []].flat());
  const entries = [...chains].map((chain) => join(chain, OWN_AUXILIARY));
  return [
    ...files.filter(isOwnConflist).map(({ path }) => path),
    ...entries.filter((path) => existsOnHost(hostRoot, path)),
  ];
}

/** The name itself, and never what a link of that name points to. */
export function locate(hostRoot: string, path: string): string {
  return join(onHost(hostRoot, dirname(path)), basename(path));
}

/** A name that no runtime reads as a config or a plugin. */
export function temporaryName(path: string): string {
  return join(dirname(path), `.${basename(path)}.new`);
}

function write(path: string, text: string): boolean {
  if (unlessAbsent(() => fs.readFileSync(path, 'utf8')) === text) return false;
  const temporary = temporaryName(path);
  try {
    fs.mkdirSync(dirname(path), { recursive: true });
    // A primary's config may hold its secrets.
    fs.writeFileSync(temporary, text, { mode: 0o600, flush: true });
    fs.renameSync(temporary, path);
  } catch (cause) {
    if (fs.existsSync(temporary)) fs.rmSync(temporary);
    throw new Error(`write ${basename(path)}`, { cause });
  }
  return true;
}

/** Returns whether it is gone. */
export function removeIfEmpty(directory: string): boolean {
  try {
    fs.rmdirSync(directory);
  } catch (error) {
    if (!hasCode(error, 'ENOTEMPTY', 'ENOENT', 'EBUSY')) throw error;
  }
  return !fs.existsSync(directory);
}
