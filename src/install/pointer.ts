/** Keeps the file that tells Byway's IPAM the state directory. */
import { existsSync, rmSync } from 'node:fs';
import { DEFAULT_STATE_DIR } from '../model/api/names';
import { hasCode } from '../model/errors';
import { pointerPath, readPointer } from '../state/state-dir-pointer';
import { locate, replaceFile, temporaryName } from './own-files';
import { existsOnHost, type NodePaths, onHost } from './paths';
import type { InstallSettings } from './plan';
import { binaryPath } from './plugin-binary';

export function pointedStateDir({ hostRoot, cniBinDir }: NodePaths): string | undefined {
  return readPointer(onHost(hostRoot, cniBinDir));
}

/** Returns what it did, as sentences. */
export function keepPointer(paths: InstallSettings): string[] {
  const { hostRoot, cniBinDir, stateDir, placement } = paths;
  // With that placement the plugin directory is not Byway's to write.
  if (placement === 'none' || !existsOnHost(hostRoot, binaryPath(paths))) return [];
  if (stateDir === DEFAULT_STATE_DIR) return removePointer(paths);
  if (pointedStateDir(paths) === stateDir) return [];
  try {
    replaceFile(locate(hostRoot, pointerPath(cniBinDir)), `${stateDir}\n`, 0o644);
  } catch (error) {
    // The binary came with the node's image. Only the IPAM under Multus needs the file, and `doctor` says so.
    if (hasCode((error as Error).cause, 'EROFS')) return [];
    throw error;
  }
  return [`wrote ${pointerPath(cniBinDir)}`];
}

export function removePointer({ hostRoot, cniBinDir }: NodePaths): string[] {
  const pointer = locate(hostRoot, pointerPath(cniBinDir));
  const existed = existsSync(pointer);
  for (const path of [pointer, temporaryName(pointer)].filter(existsSync)) rmSync(path);
  return existed ? [`removed ${pointerPath(cniBinDir)}`] : [];
}
