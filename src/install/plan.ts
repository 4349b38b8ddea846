/** Decides which file Byway keeps in a node's CNI directories. Pure. */
import { basename, dirname, join } from 'node:path';
import { quote, type Problem } from '../model/problem';
import { DEFAULT_STATE_DIR, POD_ANNOTATIONS } from '../model/api/names';
import type { JsonObject } from '../model/typed-json';
import { SUPPORTED_VERSIONS } from '../model/npwg/cni-versions';
import { isByway, type CniFile } from './cni-file';
import { PLUGIN_TYPE, type NodePaths } from './paths';
import { OWN_AUXILIARY, OWN_CONFLISTS, type Multus, type CniConfigs } from './cni-configs';

export const PLACEMENT_CHOICES = ['auto', 'conflist', 'multus', 'none'] as const;

export interface InstallSettings extends NodePaths {
  readonly placement: (typeof PLACEMENT_CHOICES)[number];
  /** More keys for Byway's entry. */
  readonly pluginConfig?: JsonObject;
}

/** What the cluster says, and the node's files may not yet. */
export interface ClusterHints {
  /** This node has a pod of Multus's DaemonSet. */
  readonly multus?: boolean;
  /** Cilium's `cni-exclusive`, if it is known. */
  readonly ciliumExclusive?: boolean;
}

export interface InstallPlan {
  /** The one file that Byway should have, if any. `keep` leaves what is there. */
  readonly file?: { readonly path: string; readonly content: JsonObject } | 'keep';
  readonly problem?: Problem;
}

/** `plugins` has the names in the plugin directory. */
export function planInstall(
  cniConfigs: CniConfigs,
  plugins: readonly string[],
  settings: InstallSettings,
  hints: ClusterHints,
): InstallPlan {
  const { primary, multus } = cniConfigs;
  if (multus?.wraps || settings.placement === 'none') return planRemoval(cniConfigs);
  if (multus) return besideMultus(multus, settings);
  if (settings.placement === 'multus' || (settings.placement === 'auto' && hints.multus)) return {};

  if (!primary) {
    const cause = `${settings.cniConfDir} has no primary network's config`;
    return stop(
      'NoPrimaryNetwork',
      cause,
      'Install one, or correct --cni-conf-dir (paths.cniConfDir in the chart)',
    );
  }
  if (primary.error !== undefined) return unreadable(primary);
  if (primary.plugins.some(isByway)) return {};
  return (
    exclusiveCilium(cniConfigs, primary, hints) ??
    wrongPluginDirectory(primary, plugins, settings) ??
    ownConflist(cniConfigs, primary, settings)
  );
}

export function planRemoval(cniConfigs: CniConfigs): InstallPlan {
  return cniConfigs.multus?.wraps ? unwrap(cniConfigs, cniConfigs.multus) : {};
}

export function isCilium({ plugins }: CniFile): boolean {
  return plugins.some(({ type }) => type === 'cilium-cni');
}

function ownConflist({ own }: CniConfigs, primary: CniFile, settings: InstallSettings): InstallPlan {
  const { cniVersion } = primary.config;
  if (!SUPPORTED_VERSIONS.some((version) => version === cniVersion)) {
    const cause = `${primary.path} has the cniVersion ${quote(cniVersion)}, to which Byway can't be chained`;
    return stop('UnsupportedVersion', cause, `Give it one of ${SUPPORTED_VERSIONS.join(', ')}`);
  }
  const name = OWN_CONFLISTS.find((candidate) => candidate < basename(primary.path));
  if (name === undefined) {
    return stop(
      'PrimarySortsFirst',
      `${primary.path} sorts before any name of Byway's`,
      'Rename it to begin with 05-',
    );
  }
  // A service mesh appends itself to whichever conflist comes first, and would fight us for it.
  const appended = (own?.plugins.slice(own.plugins.findIndex(isByway) + 1) ?? []).filter(
    (plugin) => own?.plugins.some(isByway) && !primary.plugins.some(({ type }) => type === plugin.type),
  );
  return {
    file: {
      path: join(dirname(primary.path), name),
      content: copyOf(primary, [entryFor(settings), ...appended]),
    },
  };
}

/** Under another name, CRI-O's garbage collection would delete every older pod's network. */
function copyOf({ config, plugins }: CniFile, more: readonly JsonObject[]): JsonObject {
  const head = 'plugins' in config ? config : { cniVersion: config.cniVersion, name: config.name };
  return { ...head, plugins: [...plugins, ...more] };
}

function entryFor({ stateDir, pluginConfig }: InstallSettings): JsonObject {
  const capabilities = { [POD_ANNOTATIONS]: true };
  return {
    type: PLUGIN_TYPE,
    capabilities,
    ...pluginConfig,
    ...(stateDir === DEFAULT_STATE_DIR ? {} : { stateDir }),
  };
}

function besideMultus(
  { file, auxiliaryDir, auxiliaryFiles }: Multus,
  settings: InstallSettings,
): InstallPlan {
  if (file.error !== undefined) return unreadable(file);
  const others = [file, ...auxiliaryFiles.filter(({ path }) => basename(path) !== OWN_AUXILIARY)];
  if (auxiliaryDir === undefined || others.some(({ plugins }) => plugins.some(isByway))) return {};
  const content = { ...entryFor(settings), attach: false };
  return { file: { path: join(auxiliaryDir, OWN_AUXILIARY), content } };
}

/** Multus came after Byway, and took the first file for the primary's. Both would attach every network. */
function unwrap({ own, primary }: CniConfigs, multus: Multus): InstallPlan {
  const cause = `Multus took Byway's conflist for the primary network's, in ${multus.file.path}`;
  if (multus.wraps === 'copy' || !own)
    return stop('WrappedByMultus', cause, "Restart this node's Multus pod");
  // Without the file that it reads, Multus would start no pod.
  const file =
    primary && primary.error === undefined ? { path: own.path, content: copyOf(primary, []) } : 'keep';
  return { ...stop('WrappedByMultus', cause, `Remove ${own.path} and restart this node's Multus pod`), file };
}

function exclusiveCilium(
  { ciliumBackups }: CniConfigs,
  primary: CniFile,
  hints: ClusterHints,
): InstallPlan | undefined {
  if (!isCilium(primary) || !(hints.ciliumExclusive ?? ciliumBackups.length > 0)) return undefined;
  const leftovers = hints.ciliumExclusive ? '' : `, and remove ${ciliumBackups.join(' and ')}`;
  const cure = `Set Cilium's Helm value cni.exclusive=false (cni-exclusive in cilium-config)${leftovers}`;
  return stop('ExclusiveCilium', "Cilium renames every conflist but its own, and so would Byway's", cure);
}

/** A conflist that names a plugin which the runtime can't find would stop every pod. */
function wrongPluginDirectory(
  primary: CniFile,
  plugins: readonly string[],
  settings: InstallSettings,
): InstallPlan | undefined {
  const found = primary.plugins.some(({ type }) => plugins.includes(String(type)));
  if (found || settings.placement === 'conflist') return undefined;
  return stop(
    'WrongPluginDirectory',
    `${settings.cniBinDir} has none of the plugins of ${primary.path}, so the runtime may not look there`,
    'Correct --cni-bin-dir (paths.cniBinDir in the chart), or vouch for it with --placement conflist',
  );
}

/** Most likely it is being written just now. */
function unreadable({ path, error = '' }: CniFile): InstallPlan {
  return {
    ...stop('UnreadableConfig', `${path} can't be used: ${error}`, 'Mend or remove it'),
    file: 'keep',
  };
}

function stop(reason: string, cause: string, cure: string): InstallPlan {
  return { problem: { reason, cause, cure } };
}
