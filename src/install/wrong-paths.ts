/** Whether a node's directories are those that Byway was installed in. With others, an uninstall would do harm. */
import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { DEFAULT_STATE_DIR, PLUGIN_TYPE } from '../model/api/names';
import type { Problem } from '../model/problem';
import { isJsonObject, isString } from '../model/typed-json';
import { readVersioned, UnusableFile, writeVersioned } from '../state/files';
import { StateLayout } from '../state/layout';
import { type CniConfigs, pluginsOn, readCniConfigs } from './cni-configs';
import { isByway } from './cni-file';
import { locate, ownFiles } from './own-files';
import { existsOnHost, type NodePaths, onHost } from './paths';
import { binaryPath } from './plugin-binary';
import { pointedStateDir } from './pointer';

type CniDirectories = Pick<NodePaths, 'cniBinDir' | 'cniConfDir'>;

/** The state directory's `installed.json`. An older agent, and `byway install`, write none. */
interface InstallRecord {
  /** Where an agent last had the plugin in place. Absent if none ever had. */
  readonly plugin?: CniDirectories;
}

/** The state directory is no sign of the plugin: it is the same on nodes whose CNI directories differ. */
export function findsPlugin(paths: NodePaths): boolean {
  return (
    existsSync(locate(paths.hostRoot, binaryPath(paths))) || ownFiles(readCniConfigs(paths), paths).length > 0
  );
}

/** For the agent, after each attempt to install. */
export function recordInstall(paths: NodePaths, succeeded: boolean): void {
  const { cniBinDir, cniConfDir } = paths;
  const before = readInstallRecord(paths);
  const record = succeeded && findsPlugin(paths) ? { plugin: { cniBinDir, cniConfDir } } : {};
  if (before === undefined || (record.plugin && !isDeepStrictEqual(record.plugin, before.plugin)))
    writeVersioned(recordPath(paths), record);
}

export function wrongPaths(paths: NodePaths): Problem | undefined {
  const record = readInstallRecord(paths);
  const cniConfigs = readCniConfigs(paths);
  const installed = record?.plugin && { ...paths, ...record.plugin };
  const isRecorded = installed !== undefined && hasSameDirectories(installed, paths);
  if (installed && !isRecorded && findsPlugin(installed)) {
    return wrong(
      `Byway is installed in ${installed.cniBinDir} and ${installed.cniConfDir}, not in ${paths.cniBinDir} and ${paths.cniConfDir}`,
      'Give those as --cni-bin-dir and --cni-conf-dir (paths in the chart)',
    );
  }
  // An agent that never got to install, as with these very paths, has left nothing elsewhere either.
  const isVouchedFor = isRecorded || (record !== undefined && !findsPlugin(paths));
  return otherStateDir(cniConfigs, paths) ?? (isVouchedFor ? undefined : notTheRuntimes(cniConfigs, paths));
}

/** Without the pods' records, the binary would go while they need it, and their addresses would leak. */
function otherStateDir({ files, multus }: CniConfigs, paths: NodePaths): Problem | undefined {
  const { hostRoot, stateDir } = paths;
  const named = [...files, ...(multus?.auxiliaryFiles ?? [])]
    .flatMap(({ plugins }) => plugins.filter(isByway))
    .map((entry) => (isString(entry.stateDir) ? entry.stateDir.trim() : '') || DEFAULT_STATE_DIR)
    .concat(pointedStateDir(paths) ?? [])
    .filter((directory) => existsOnHost(hostRoot, directory));
  const [first] = named;
  if (first === undefined || named.some((directory) => isSamePath(hostRoot, directory, stateDir)))
    return undefined;
  return wrong(
    `The plugin keeps its state in ${first}, not in ${stateDir}`,
    'Give that as --state-dir (paths.stateDir in the chart)',
  );
}

function notTheRuntimes({ files }: CniConfigs, paths: NodePaths): Problem | undefined {
  if (files.length === 0) {
    return wrong(
      `${paths.cniConfDir} has no network's config, so Byway's may be in another directory`,
      "Give the runtime's as --cni-conf-dir (paths.cniConfDir in the chart)",
    );
  }
  const expected = [PLUGIN_TYPE, ...files.flatMap(({ plugins }) => plugins.map(({ type }) => type))];
  if (pluginsOn(paths).some((name) => expected.includes(name))) return undefined;
  return wrong(
    `${paths.cniBinDir} has neither Byway nor any plugin that ${paths.cniConfDir} names, so Byway may be in another directory`,
    "Give the runtime's as --cni-bin-dir (paths.cniBinDir in the chart)",
  );
}

function wrong(cause: string, cure: string): Problem {
  return { reason: 'WrongPaths', cause, cure };
}

function hasSameDirectories(a: NodePaths, b: NodePaths): boolean {
  return (
    isSamePath(a.hostRoot, a.cniBinDir, b.cniBinDir) && isSamePath(a.hostRoot, a.cniConfDir, b.cniConfDir)
  );
}

function isSamePath(hostRoot: string, a: string, b: string): boolean {
  return onHost(hostRoot, a) === onHost(hostRoot, b);
}

function recordPath({ hostRoot, stateDir }: NodePaths): string {
  return new StateLayout(onHost(hostRoot, stateDir)).installRecord;
}

function readInstallRecord(paths: NodePaths): InstallRecord | undefined {
  try {
    return readVersioned(recordPath(paths), isInstallRecord);
  } catch (error) {
    if (error instanceof UnusableFile) return undefined;
    throw error;
  }
}

function isInstallRecord(content: unknown): content is InstallRecord {
  if (!isJsonObject(content)) return false;
  const { plugin } = content;
  return (
    plugin === undefined ||
    (isJsonObject(plugin) && isString(plugin.cniBinDir) && isString(plugin.cniConfDir))
  );
}
