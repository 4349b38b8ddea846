/** Byway's config files on a node. The only other that is ever written is Multus's, where it names one of these. */
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { unlessAbsent } from '../linux/optional-files';
import { hasCode } from '../model/errors';
import { type JsonObject, objectInJson } from '../model/typed-json';
import { isPatchedByIstio } from './meshes';
import { existsOnHost, listOnHost, onHost, type NodePaths } from './paths';
import type { InstallPlan } from './plan';
import { isOwnConflist, OWN_AUXILIARY, ownBackups, type CniConfigs } from './cni-configs';

/** Writes this file, and removes Byway's others. Returns what it did, as sentences. */
export function keepOnly(file: InstallPlan['file'], cniConfigs: CniConfigs, paths: NodePaths): string[] {
  if (file === 'keep') return [];
  const { hostRoot } = paths;
  const done: string[] = [];
  // The new one first: the runtime must at no moment fall back on the primary's.
  if (file && write(locate(hostRoot, file.path), file.content))
    done.push(file.why ? `wrote ${file.path} ${file.why}` : `wrote ${file.path}`);
  for (const path of ownFiles(cniConfigs, paths).filter((each) => each !== file?.path)) {
    fs.rmSync(locate(hostRoot, path), { force: true });
    if (basename(path) === OWN_AUXILIARY) removeIfEmpty(onHost(hostRoot, dirname(path)));
    done.push(`removed ${path}`);
    if (path === cniConfigs.own?.path && isPatchedByIstio(cniConfigs))
      done.push(
        "Istio's installer may wait for that file. If this node's istio-cni pod is not Ready, restart it",
      );
  }
  return done;
}

export function ownFiles(cniConfigs: CniConfigs, { hostRoot, cniConfDir }: NodePaths): string[] {
  const { files, multus } = cniConfigs;
  // A chain's directory outlasts the Multus file that named it.
  const chains = new Set([...listOnHost(hostRoot, cniConfDir), multus?.auxiliaryDir ?? []].flat());
  const entries = [...chains].map((chain) => join(chain, OWN_AUXILIARY));
  return [
    ...files.filter(isOwnConflist).map(({ path }) => path),
    // A chaining Cilium would go on copying it.
    ...ownBackups(cniConfigs),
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

function write(path: string, content: JsonObject): boolean {
  const text = `${JSON.stringify(content, null, 2)}\n`;
  // Not by its text: a mesh lays the file out in its own way, and patches it again after each of our writes.
  const present = unlessAbsent(() => fs.readFileSync(path, 'utf8'));
  if (isDeepStrictEqual(objectInJson(present), objectInJson(text))) return false;
  // A primary's config may hold its secrets.
  replaceFile(path, text, 0o600);
  return true;
}

export function replaceFile(path: string, text: string, mode: number): void {
  const temporary = temporaryName(path);
  try {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(temporary, text, { mode, flush: true });
    fs.renameSync(temporary, path);
  } catch (cause) {
    if (fs.existsSync(temporary)) fs.rmSync(temporary);
    throw new Error(`write ${basename(path)}`, { cause });
  }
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
