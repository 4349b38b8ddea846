/** What Byway's entries in a node's CNI files say, whoever wrote them. Pure. */
import { describeError } from '../model/errors';
import { describeProblem, printable } from '../model/problem';
import { attachesBy, isolationOf, unknownKeysIn } from '../model/npwg/plugin-entry';
import { isByway } from './cni-file';
import { missingMeshProblem } from './meshes';
import { placementIn, type CniConfigs } from './cni-configs';

export interface EntriesInForce {
  /** Byway attaches pods' networks, and Multus doesn't. */
  readonly attaches: boolean;
  /** Present if it does so with namespace isolation. */
  readonly globalNamespaces?: readonly string[];
  /** Whole sentences, each with its cure. */
  readonly warnings: readonly string[];
}

/** Of the file that the runtime uses, and of Multus's auxiliary chain. */
export function entriesInForce(cniConfigs: CniConfigs): EntriesInForce {
  const entries = [...cniConfigs.files.slice(0, 1), ...(cniConfigs.multus?.auxiliaryFiles ?? [])].flatMap(
    ({ path, plugins }) => plugins.filter(isByway).map((entry) => ({ path: printable(path), entry })),
  );
  const warnings = [
    ...entries.flatMap(({ path, entry }) => unknownKeysIn(entry, path)),
    ...[missingMeshProblem(cniConfigs) ?? []].flat(),
  ].map((problem) => printable(describeProblem(problem)));
  const [first] = entries;
  try {
    if (!first || placementIn(cniConfigs) !== 'conflist' || !attachesBy(first.entry))
      return { attaches: false, warnings };
    return { attaches: true, globalNamespaces: isolationOf(first.entry), warnings };
  } catch (error) {
    const invalid = `Byway's entry in ${first?.path ?? ''} is invalid, so no pod starts: ${describeError(error)}. Correct it.`;
    return { attaches: false, warnings: [invalid, ...warnings] };
  }
}
