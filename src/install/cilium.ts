/**
 * An exclusive Cilium renames every other conflist. A chaining one copies the first file that has its target
 * network's name, renamed or not, and adds its plugin. That file is Byway's, where there is one.
 */
import { basename } from 'node:path';
import type { Problem } from '../model/problem';
import type { JsonObject } from '../model/typed-json';
import type { CniConfigs } from './cni-configs';
import { isByway, type CniFile } from './cni-file';
import { isMesh } from './meshes';

export function isCilium({ plugins }: CniFile): boolean {
  return plugins.some(isCiliumEntry);
}

/**
 * If the primary's file is Cilium's copy of Byway's: what Cilium would have made of the original. To copy the copy
 * instead would keep the original's changes from ever arriving.
 */
export function withoutCopiedByway({ files, primary }: CniConfigs): CniFile | undefined {
  if (!primary?.plugins.some(isByway) || !basename(primary.path).includes('cilium')) return undefined;
  if (primary.plugins.findIndex(isCiliumEntry) < 1) return undefined;
  const later = files.slice(files.indexOf(primary) + 1);
  const original = later.find(({ config }) => config.name === primary.config.name);
  if (original === undefined) return later.find(({ error }) => error !== undefined);
  if (original.plugins.some(isByway)) return undefined;
  const added = primary.plugins.filter(
    (entry) =>
      (isCiliumEntry(entry) || isMesh(entry)) && !original.plugins.some(({ type }) => type === entry.type),
  );
  return { path: primary.path, config: original.config, plugins: [...original.plugins, ...added] };
}

export function copiedByCilium({ path }: CniFile): Problem {
  return {
    reason: 'CopiedByCilium',
    cause: `Cilium copied Byway's entry into ${path}`,
    cure: "Restart this node's Cilium pod",
  };
}

/** `isExclusive` is Cilium's own setting, if it is known. */
export function exclusiveCilium(
  { ciliumBackups }: CniConfigs,
  primary: CniFile,
  isExclusive: boolean | undefined,
): Problem | undefined {
  if (!isCilium(primary) || !(isExclusive ?? ciliumBackups.length > 0)) return undefined;
  const leftovers = isExclusive ? '' : `, and remove ${ciliumBackups.join(' and ')}`;
  return {
    reason: 'ExclusiveCilium',
    cause: "Cilium renames every conflist but its own, and so would Byway's",
    cure: `Set Cilium's Helm value cni.exclusive=false (cni-exclusive in cilium-config)${leftovers}`,
  };
}

function isCiliumEntry({ type }: JsonObject): boolean {
  return type === 'cilium-cni';
}
