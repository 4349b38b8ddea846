/** What a node's CNI directory holds. Nothing here writes. */
import { basename, dirname, join } from 'node:path';
import { namesIn } from '../linux/optional-files';
import { multusKindOfPlugin } from '../model/npwg/multus';
import { objectsIn, type JsonObject } from '../model/typed-json';
import { isByway, pluginsOf, readCniFile, type CniFile } from './cni-file';
import { existsOnHost, listOnHost, type NodePaths, onHost } from './paths';

/** Byway's conflist takes the first of these names that sorts before the primary's. */
export const OWN_CONFLISTS = ['00-byway.conflist', '0-byway.conflist'];
/** Byway's entry in Multus's auxiliary chain. */
export const OWN_AUXILIARY = '99-byway.conf';
/** How the names of the configs that Multus generates begin. */
export const GENERATED_BY_MULTUS = '00-multus.';
const CILIUM_BACKUP = '.cilium_bak';
const NAME_MAX = 255;
/** Half of PATH_MAX, which leaves room for the host's root and a file of the chain. */
const MAX_PATH_BYTES = 2048;

export interface Multus {
  readonly file: CniFile;
  /** Its daemon runs the delegates, within its own memory limit. */
  readonly thick: boolean;
  /** Where the files of its auxiliary chain go, if it has one. */
  readonly auxiliaryDir?: string;
  readonly auxiliaryFiles: readonly CniFile[];
  /** It took Byway's conflist for the primary's: it reads that file, or holds a copy. */
  readonly wraps?: 'file' | 'copy';
}

export interface CniConfigs {
  /** Every config, Byway's too. The runtime uses the first. */
  readonly files: readonly CniFile[];
  /** Byway's own conflist. */
  readonly own?: CniFile;
  /** The first that is neither Byway's nor Multus's. */
  readonly primary?: CniFile;
  readonly multus?: Multus;
  /** The files that an exclusive Cilium has renamed. */
  readonly ciliumBackups: readonly string[];
  /** The names in the plugin directory. */
  readonly binaries: readonly string[];
}

/**
 * Where the runtime calls the plugin for every pod. With `none` the agent adopts running pods, and only
 * an attachment that has Byway in its own conflist covers a pod's first packet.
 */
export type Placement = 'conflist' | 'after-multus' | 'auxiliary' | 'none';

type ConfLocation = Pick<NodePaths, 'hostRoot' | 'cniConfDir'> & Partial<Pick<NodePaths, 'cniBinDir'>>;

export function readCniConfigs(where: ConfLocation): CniConfigs {
  const paths = listOnHost(where.hostRoot, where.cniConfDir);
  const files = readAll(where, paths, /\.(conf|conflist|json)$/);
  const multusFile = files.find((file) => multusEntry(file) !== undefined);
  return {
    files,
    own: files.find(isOwnConflist),
    primary: files.find((file) => !isOwnConflist(file) && multusEntry(file) === undefined),
    multus: multusFile && readMultus(where, multusFile),
    ciliumBackups: paths.filter((path) => path.endsWith(CILIUM_BACKUP)),
    binaries: pluginsOn(where),
  };
}

/** The names in the plugin directory. */
export function pluginsOn({ hostRoot, cniBinDir }: ConfLocation): string[] {
  return cniBinDir === undefined ? [] : namesIn(onHost(hostRoot, cniBinDir));
}

export function placementIn({ files: [active], multus }: CniConfigs): Placement {
  if (active?.plugins.some(isByway)) return active === multus?.file ? 'after-multus' : 'conflist';
  return multus?.auxiliaryFiles.some(({ plugins }) => plugins.some(isByway)) ? 'auxiliary' : 'none';
}

export function isOwnConflist({ path }: Pick<CniFile, 'path'>): boolean {
  return OWN_CONFLISTS.includes(basename(path));
}

/** Byway's conflists that an exclusive Cilium has renamed. */
export function ownBackups({ ciliumBackups }: CniConfigs): string[] {
  return ciliumBackups.filter((path) => OWN_CONFLISTS.includes(basename(path, CILIUM_BACKUP)));
}

function readAll({ hostRoot }: ConfLocation, paths: readonly string[], extension: RegExp): CniFile[] {
  return paths.filter((path) => extension.test(path)).flatMap((path) => readCniFile(hostRoot, path) ?? []);
}

function multusEntry({ plugins, path, error }: CniFile): JsonObject | undefined {
  // Caught half-written, it must not pass for the primary's.
  if (error !== undefined && basename(path).startsWith(GENERATED_BY_MULTUS)) return {};
  return plugins.find(({ type }) => multusKindOfPlugin(type));
}

function readMultus(where: ConfLocation, file: CniFile): Multus {
  const entry = multusEntry(file) ?? {};
  const primaryPath = typeof entry.clusterNetwork === 'string' ? entry.clusterNetwork : '';
  const auxiliaryDir = auxiliaryDirOf(where, primaryPath, entry.auxiliaryCNIChainName);
  const holdsCopy = objectsIn(entry.delegates).flatMap(pluginsOf).some(isByway);
  return {
    file,
    thick: multusKindOfPlugin(entry.type) === 'thick',
    auxiliaryDir,
    auxiliaryFiles: auxiliaryDir ? readAll(where, listOnHost(where.hostRoot, auxiliaryDir), /\.conf$/) : [],
    wraps: isOwnConflist({ path: primaryPath }) ? 'file' : holdsCopy ? 'copy' : undefined,
  };
}

/** The chain is a directory beside the primary's file, whose path Multus's daemon gives as its pod sees it. */
function auxiliaryDirOf(
  { hostRoot, cniConfDir }: ConfLocation,
  primaryPath: string,
  chain: unknown,
): string | undefined {
  if (typeof chain !== 'string' || !/^\w[\w.-]{0,254}$/.test(chain) || !isPossiblePath(primaryPath))
    return undefined;
  const candidates = [primaryPath.replace(/^\/host(root)?\//, '/'), join(cniConfDir, basename(primaryPath))];
  const found = candidates.find((path) => existsOnHost(hostRoot, path));
  return found && join(dirname(found), chain);
}

/** Looking for any other throws, where it should find nothing. */
function isPossiblePath(path: string): boolean {
  return (
    path.startsWith('/') &&
    !path.includes('\0') &&
    Buffer.byteLength(path) <= MAX_PATH_BYTES &&
    path.split('/').every((name) => Buffer.byteLength(name) <= NAME_MAX)
  );
}
