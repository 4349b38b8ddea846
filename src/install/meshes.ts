/**
 * Service meshes' installers append their plugin to conflists, Byway's included.
 *
 * - Linkerd's patches every file whenever it changes, and moves its entry last.
 * - Istio's keeps to one file, the first when its pod started. It cleans only that one, and then deletes its binary.
 */
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Problem } from '../model/problem';
import type { JsonObject } from '../model/typed-json';
import type { CniConfigs } from './cni-configs';
import { isByway, type CniFile } from './cni-file';

const ISTIO = 'istio-cni';
const MESHES: readonly unknown[] = [ISTIO, 'linkerd-cni'];
/** An installer that has cleaned a file deletes its binary well within this time. */
const CLEAN_UP_MS = 10_000;

export function isMesh({ type }: JsonObject): boolean {
  return MESHES.includes(type);
}

/** The entries on either side of Byway's. Whatever stands after it in Byway's file keeps its place. */
export function entriesAround(
  primary: CniFile,
  cniConfigs: CniConfigs,
  departed: readonly unknown[] = [],
): { before: JsonObject[]; after: JsonObject[] } {
  const isSame = (a: JsonObject, b: JsonObject): boolean =>
    isMesh(a) ? a.type === b.type : isDeepStrictEqual(a, b);
  const after = appendedTo(cniConfigs).filter((entry) => {
    const namesakes = primary.plugins.filter(({ type }) => type === entry.type);
    return !departed.includes(entry.type) && namesakes.every((other) => isSame(entry, other));
  });
  const leftOut = [
    ...departed.filter((type) => MESHES.includes(type)),
    ...missingMeshesOf(primary, cniConfigs),
    ...after.map(({ type }) => type),
  ];
  return { before: primary.plugins.filter(({ type }) => !leftOut.includes(type)), after };
}

/** What others have added to Byway's conflist. */
function appendedTo({ own, binaries }: CniConfigs): JsonObject[] {
  const plugins = own?.plugins ?? [];
  const at = plugins.findIndex(isByway);
  if (at >= 0) return plugins.slice(at + 1).filter((entry) => !isByway(entry));
  return plugins.filter((entry) => isMesh(entry) && binaries.includes(String(entry.type)));
}

/**
 * Only a mesh's entry is ever left out. A runtime may have several plugin directories, and a pod must not start
 * without a part of the primary network.
 */
function missingMeshesOf({ plugins }: CniFile, { binaries }: CniConfigs): string[] {
  const isInstalled = ({ type }: JsonObject): boolean => binaries.includes(String(type));
  if (!plugins.some(isInstalled)) return [];
  return plugins.filter((entry) => isMesh(entry) && !isInstalled(entry)).map(({ type }) => String(type));
}

/** The runtime would use the primary's file if Byway's went, and start no pod. */
export function missingMeshProblem(cniConfigs: CniConfigs): Problem | undefined {
  const { primary } = cniConfigs;
  const missing = primary ? missingMeshesOf(primary, cniConfigs) : [];
  if (!primary || missing.length === 0) return undefined;
  return {
    reason: 'MeshPluginMissing',
    cause: `${primary.path} names ${missing.join(' and ')}, whose binary is gone, so no pod would start with that file`,
    cure: "Restart this node's pod of the primary network, which writes the file anew, or take the entry out",
  };
}

/** Istio's installer waits for its file to come back, and patches no other meanwhile. */
export function isPatchedByIstio(cniConfigs: CniConfigs): boolean {
  return appendedTo(cniConfigs).some(({ type }) => type === ISTIO);
}

/** With `istioOwnedCNIConfig` Istio keeps a copy of the primary's file, and rewrites it for as long as another sorts first. */
export function istioOwnedConfig({ files, primary }: CniConfigs): Problem | undefined {
  if (!primary || !basename(primary.path).includes('istio')) return undefined;
  if (primary.plugins.length < 2 || !primary.plugins.some(({ type }) => type === ISTIO)) return undefined;
  const original = files[files.indexOf(primary) + 1];
  if (original === undefined || original.plugins.some(isByway)) return undefined;
  return {
    reason: 'IstioOwnedConfig',
    cause: `Istio must have the first conflist, ${primary.path}, and so must Byway`,
    cure: "Set istioOwnedCNIConfig=false in Istio's CNI chart, and remove that file if it stays",
  };
}

/** Remembers what was appended to Byway's conflist, so that an entry that its installer took out isn't put back. */
export class AppendedPlugins {
  readonly #seen = new Map<string, { hadBinary: boolean; removedAtMs?: number }>();

  /** Takes in the node as it is now, and gives the types that are being uninstalled, or have been. */
  departed(cniConfigs: CniConfigs): string[] {
    const { own, binaries } = cniConfigs;
    const nowMs = performance.now();
    const appended = appendedTo(cniConfigs).map(({ type }) => String(type));
    for (const type of appended)
      this.#seen.set(type, {
        hadBinary: this.#seen.get(type)?.hadBinary === true || binaries.includes(type),
      });
    const isWhole = own !== undefined && own.error === undefined;
    for (const [type, seen] of this.#seen)
      if (isWhole && !appended.includes(type)) seen.removedAtMs ??= nowMs;
    return [...this.#seen].flatMap(([type, { hadBinary, removedAtMs = -Infinity }]) =>
      nowMs - removedAtMs < CLEAN_UP_MS || (hadBinary && !binaries.includes(type)) ? type : [],
    );
  }
}
