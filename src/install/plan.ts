/** Decides which file Byway keeps in a node's CNI directories. Pure. */
import { basename, dirname, join } from 'node:path';
import { describeProblem, quote, type Problem } from '../model/problem';
import { DEFAULT_STATE_DIR, POD_ANNOTATIONS, PLUGIN_TYPE } from '../model/api/names';
import type { JsonObject } from '../model/typed-json';
import { SUPPORTED_VERSIONS } from '../model/npwg/cni-versions';
import { copiedByCilium, exclusiveCilium, withoutCopiedByway } from './cilium';
import { isByway, type CniFile } from './cni-file';
import { entriesAround, istioOwnedConfig, missingMeshProblem } from './meshes';
import { unwrappedConfig } from './unwrap-multus';
import type { NodePaths } from './paths';
import { OWN_AUXILIARY, OWN_CONFLISTS, type Multus, type CniConfigs } from './cni-configs';

export const PLACEMENT_CHOICES = ['auto', 'conflist', 'multus', 'none'] as const;

export interface InstallSettings extends NodePaths {
  readonly placement: (typeof PLACEMENT_CHOICES)[number];
  /** More keys for Byway's entry. */
  readonly pluginConfig?: JsonObject;
}

/** What the cluster says, and the node's files may not yet. */
export interface ClusterHints {
  /** This node has a pod of Multus, or had Multus a moment ago. */
  readonly multus?: boolean;
  /** Cilium's `cni-exclusive`, if it is known. */
  readonly ciliumExclusive?: boolean;
}

export interface PlannedFile {
  readonly path: string;
  readonly content: JsonObject;
  /** For the log, where the path alone would surprise. */
  readonly why?: string;
}

export interface InstallPlan {
  /** The one file to write, if any. Byway's others go. `keep` leaves what is there. */
  readonly file?: PlannedFile | 'keep';
  readonly problem?: Problem;
}

/** `departed` has the types of plugins that were appended to Byway's conflist, and must now stay out of it. */
export function planInstall(
  cniConfigs: CniConfigs,
  settings: InstallSettings,
  hints: ClusterHints,
  departed: readonly string[] = [],
): InstallPlan {
  const { own, multus } = cniConfigs;
  if (multus?.wraps || settings.placement === 'none') return planRemoval(cniConfigs);
  if (multus) return besideMultus(cniConfigs, multus, settings);
  // The entry in the auxiliary chain stays while Multus restarts, for the first pods afterwards.
  if (settings.placement === 'multus' || (settings.placement === 'auto' && hints.multus))
    return own ? {} : { file: 'keep' };
  return withoutMultus(cniConfigs, settings, hints, departed);
}

function withoutMultus(
  cniConfigs: CniConfigs,
  settings: InstallSettings,
  hints: ClusterHints,
  departed: readonly string[],
): InstallPlan {
  const primary = withoutCopiedByway(cniConfigs) ?? cniConfigs.primary;
  if (!primary) {
    const cause = `${settings.cniConfDir} has no primary network's config`;
    return stop(
      'NoPrimaryNetwork',
      cause,
      'Install one, or correct --cni-conf-dir (paths.cniConfDir in the chart)',
    );
  }
  if (primary.error !== undefined) return unreadable(primary);
  const ownedByIstio = istioOwnedConfig(cniConfigs);
  if (ownedByIstio) return { problem: ownedByIstio };
  if (primary.plugins.some(isByway)) return {};
  const exclusive = exclusiveCilium(cniConfigs, primary, hints.ciliumExclusive);
  // Byway's renamed file may be the only sign of the setting.
  if (exclusive) return { problem: exclusive, file: cniConfigs.own ? undefined : 'keep' };
  return (
    wrongPluginDirectory(primary, cniConfigs.binaries, settings) ??
    ownConflist(cniConfigs, primary, settings, departed)
  );
}

/** Byway's conflist loses its entry, and stays for as long as the next file would call Byway or start no pod. */
export function planRemoval(cniConfigs: CniConfigs): InstallPlan {
  const { primary, multus } = cniConfigs;
  if (multus) return multus.wraps ? unwrap(cniConfigs, multus) : {};
  if (!primary || !cniConfigs.own) return {};
  const problem = withoutCopiedByway(cniConfigs) ? copiedByCilium(primary) : missingMeshProblem(cniConfigs);
  return problem ? { problem, file: withoutOwnEntry(cniConfigs, problem) } : {};
}

function withoutOwnEntry(cniConfigs: CniConfigs, problem: Problem): InstallPlan['file'] {
  const { own } = cniConfigs;
  const primary = withoutCopiedByway(cniConfigs) ?? cniConfigs.primary;
  if (!own || !primary || primary.error !== undefined) return 'keep';
  const { before, after } = entriesAround(primary, cniConfigs);
  return {
    path: own.path,
    content: copyOf(
      primary,
      [...before, ...after].filter((entry) => !isByway(entry)),
    ),
    why: `without Byway's entry. It can't go yet: ${describeProblem(problem)}`,
  };
}

function ownConflist(
  cniConfigs: CniConfigs,
  primary: CniFile,
  settings: InstallSettings,
  departed: readonly string[],
): InstallPlan {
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
  const { before, after } = entriesAround(primary, cniConfigs, departed);
  return {
    file: {
      path: join(dirname(primary.path), name),
      content: copyOf(primary, [...before, entryFor(settings), ...after]),
    },
  };
}

/** Under another name, CRI-O's garbage collection would delete every older pod's network. */
function copyOf({ config }: CniFile, plugins: readonly JsonObject[]): JsonObject {
  const head = 'plugins' in config ? config : { cniVersion: config.cniVersion, name: config.name };
  return { ...head, plugins };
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
  cniConfigs: CniConfigs,
  { file, auxiliaryDir, auxiliaryFiles }: Multus,
  settings: InstallSettings,
): InstallPlan {
  if (file.error !== undefined) return unreadable(file, "Restart this node's Multus pod, which writes it");
  const { primary } = cniConfigs;
  // Both would attach every network.
  if (primary && withoutCopiedByway(cniConfigs)) return { problem: copiedByCilium(primary) };
  const others = [file, ...auxiliaryFiles.filter(({ path }) => basename(path) !== OWN_AUXILIARY)];
  if (auxiliaryDir === undefined || others.some(({ plugins }) => plugins.some(isByway))) return {};
  const content = { ...entryFor(settings), attach: false };
  return { file: { path: join(auxiliaryDir, OWN_AUXILIARY), content } };
}

/** Multus came after Byway, and took the first file for the primary's. */
function unwrap(cniConfigs: CniConfigs, multus: Multus): InstallPlan {
  const { primary } = cniConfigs;
  const { path } = multus.file;
  const usable = primary?.error === undefined ? primary : undefined;
  const content = usable && unwrappedConfig(multus, usable);
  if (content)
    return {
      file: { path, content, why: `with ${usable.path} as its primary network, in place of Byway's copy` },
    };

  const problem = wrappedByMultus(cniConfigs, multus);
  // Without the file that it reads, Multus would start no pod.
  return { problem, file: multus.wraps === 'file' ? withoutOwnEntry(cniConfigs, problem) : undefined };
}

function wrappedByMultus(cniConfigs: CniConfigs, { file }: Multus): Problem {
  const { primary } = cniConfigs;
  const cause = `Multus has a conflist with Byway's entry as the primary network's, in ${file.path}`;
  const problem = (cure: string): Problem => ({ reason: 'WrappedByMultus', cause, cure });
  if (!primary || primary.error !== undefined)
    return problem("Restart this node's pod of the primary network, whose config is missing or damaged");
  if (withoutCopiedByway(cniConfigs)) return problem(copiedByCilium(primary).cure);
  if (primary.plugins.some(isByway)) return problem(`Take Byway's entry out of ${primary.path}`);
  return problem(`Give Multus ${primary.path} instead`);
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
function unreadable({ path, error = '' }: CniFile, cure = 'Mend or remove it'): InstallPlan {
  return {
    ...stop('UnreadableConfig', `${path} can't be used: ${error}`, cure),
    file: 'keep',
  };
}

function stop(reason: string, cause: string, cure: string): InstallPlan {
  return { problem: { reason, cause, cure } };
}
