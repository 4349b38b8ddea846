import { isDeepStrictEqual } from 'node:util';
import { parseConfig } from '../../cni/config';
import { isByway, needsBinary, pluginsOf } from '../../install/cni-file';
import { missingMeshProblem } from '../../install/meshes';
import { planInstall, type PlannedFile } from '../../install/plan';
import { type CniConfigs, placementIn, type Placement } from '../../install/cni-configs';
import { describeError } from '../../model/errors';
import { POD_ANNOTATIONS } from '../../model/api/names';
import { unknownKeysIn } from '../../model/npwg/plugin-entry';
import type { JsonObject } from '../../model/typed-json';
import { declares } from '../../attach/delegate-input';
import { check, error, withSeverity, warning, type CheckResult } from '../check';
import { firstPacketProblems, memoryProblem, MULTUS_MEMORY_MIB } from '../multus';
import { count } from '../output/words';
import type { NodeFacts } from './gather';
import type { Problem } from '../../model/problem';

const INSTALL = 'Have the agent run with --install, or run "byway install"';
const PLACES: Record<Placement, string> = {
  conflist: 'Byway attaches the networks',
  'after-multus': 'Byway follows Multus',
  auxiliary: "Byway is in Multus's auxiliary chain",
  none: 'Byway is not in it',
};

export function checkConflist(facts: NodeFacts): CheckResult {
  const { cniConfigs, paths } = facts;
  const [active] = cniConfigs.files;
  const placement = placementIn(cniConfigs);
  const { file, problem: obstacle } = planInstall(cniConfigs, { ...paths, placement: 'auto' }, {});
  const missingMesh = missingMeshProblem(cniConfigs);
  const problems = [
    ...(obstacle ? [withSeverity('error', obstacle)] : []),
    ...(missingMesh ? [withSeverity(active === cniConfigs.own ? 'warning' : 'error', missingMesh)] : []),
    ...entryProblems(facts, placement),
    ...unknownKeys(facts),
  ];
  if (!active) return check('Conflist', `none in ${paths.cniConfDir}`, ...problems);

  if (placement === 'none' && !cniConfigs.multus && !obstacle) {
    const shadowed = cniConfigs.files.find((file) => file.plugins.some(isByway));
    const cause = `The runtime uses ${active.path}, ${shadowed ? `which sorts before ${shadowed.path}` : "which doesn't call Byway"}, so pods get no secondary network`;
    problems.push(error('NotInstalled', cause, INSTALL));
  }
  if (typeof file === 'object' && !obstacle) problems.push(...dueChanges(cniConfigs, file));
  return check('Conflist', `${active.path}: ${PLACES[placement]}`, ...problems);
}

/** What an installer would put right at once. Byway's own entry depends on flags that aren't known here. */
function dueChanges({ files: [active], own, primary, multus }: CniConfigs, planned: PlannedFile): Problem[] {
  if (multus?.wraps) {
    const cause = `Multus took Byway's conflist for the primary network's, in ${multus.file.path}`;
    return [error('WrappedByMultus', cause, INSTALL)];
  }
  if (!own || !primary || own !== active || own.path !== planned.path) return [];
  const others = (plugins: readonly JsonObject[]): JsonObject[] => plugins.filter((entry) => !isByway(entry));
  if (isDeepStrictEqual(others(own.plugins), others(pluginsOf(planned.content)))) return [];
  return [warning('ConflistOutOfDate', `${own.path} is a copy of an older ${primary.path}`, INSTALL)];
}

function unknownKeys({ cniConfigs }: NodeFacts): Problem[] {
  return [...cniConfigs.files.slice(0, 1), ...(cniConfigs.multus?.auxiliaryFiles ?? [])]
    .flatMap(({ path, plugins }) => plugins.filter(isByway).flatMap((entry) => unknownKeysIn(entry, path)))
    .map((problem) => withSeverity('warning', problem));
}

function entryProblems({ entry, paths }: NodeFacts, placement: Placement): Problem[] {
  if (!entry) return [];
  const bad = (cause: string, cure: string): Problem[] => [error('InvalidPluginConfig', cause, cure)];
  let attach: boolean;
  try {
    ({ attach } = parseConfig({ name: 'any', ...entry }));
  } catch (cause) {
    return bad(
      `Byway's entry fails every pod: ${describeError(cause)}`,
      `Correct it in ${paths.cniConfDir}, or in the chart's values`,
    );
  }
  if (attach && placement !== 'conflist') {
    return bad('Both Multus and Byway attach each network', `Add "attach": false to Byway's entry`);
  }
  if (!attach || declares(entry, POD_ANNOTATIONS)) return [];
  const cause = "The runtime passes Byway no annotations, so every pod's start waits for the agent";
  return [
    warning(
      'NoAnnotationsCapability',
      cause,
      `Add "capabilities": {"${POD_ANNOTATIONS}": true} to Byway's entry`,
    ),
  ];
}

export function checkMultus({ cniConfigs, state }: NodeFacts): CheckResult | undefined {
  const { multus } = cniConfigs;
  if (!multus) return undefined;
  const adopts = placementIn(cniConfigs) === 'none';
  const configs = new Map([...state.attachments].map(([name, { config }]) => [name, config]));
  const cure = `Check that its DaemonSet allows ${MULTUS_MEMORY_MIB}Mi or more, as "byway status" does`;
  return check(
    'Multus',
    `${multus.thick ? 'thick' : 'thin'}; ${adopts ? 'the agent adopts running pods' : "every pod's first packet is covered"}`,
    ...(adopts ? firstPacketProblems(configs, 'On this node') : []),
    ...(multus.thick ? [memoryProblem('by default 50Mi', cure)] : []),
  );
}

export function checkPlugin({ delegates: { ownFailure }, entry, state, paths }: NodeFacts): CheckResult {
  if (ownFailure === undefined) return check('Plugin', 'byway is installed, and runs');
  const configs = [...state.attachments.values()].map(({ config }) => config);
  if (!entry && !configs.some(needsBinary)) {
    return check('Plugin', `none that runs in ${paths.cniBinDir}, and no config calls it`);
  }
  const cause = `A config calls Byway, so the pods that use it fail to start: ${ownFailure}`;
  return check('Plugin', "doesn't run", error('PluginUnusable', cause, `${INSTALL}; or pass --cni-bin-dir`));
}

/** An attachment may be meant for other nodes, so its problem is an error only where a pod has it. */
export function checkDelegates({ delegates: { attachments } }: NodeFacts): CheckResult {
  const problems = attachments.flatMap(({ inUse, problem }) =>
    problem ? withSeverity(inUse ? 'error' : 'warning', problem) : [],
  );
  const usable = `${attachments.length - problems.length} of ${count(attachments.length, 'attachment')} usable`;
  const confirmed = attachments.filter(({ available }) => available).length;
  return check(
    'Delegates',
    confirmed > 0 ? `${usable}, ${confirmed} confirmed by STATUS` : usable,
    ...problems,
  );
}
