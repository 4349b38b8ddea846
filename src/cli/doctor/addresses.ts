/** What a node keeps for Byway's IPAM. */
import { join } from 'node:path';
import { type NodePaths, onHost } from '../../install/paths';
import { pointedStateDir } from '../../install/pointer';
import { namesIn } from '../../linux/optional-files';
import { DEFAULT_STATE_DIR } from '../../model/api/names';
import { usesBywayIpam } from '../../model/npwg/ipam';
import { isAddressRecord } from '../../state/address-records';
import { readVersioned, UnusableFile } from '../../state/files';
import type { StateLayout } from '../../state/layout';
import { check, type CheckResult, warning } from '../check';
import { count } from '../output/words';
import type { NodeFacts } from './gather';

export interface AddressFacts {
  /** The interfaces whose addresses are recorded. */
  readonly records: number;
  readonly unusable: readonly Pick<UnusableFile, 'kind' | 'message'>[];
  /** Where the IPAM plugin looks for the agent under Multus, if that isn't the state directory. */
  readonly otherStateDir?: string;
}

export function gatherAddresses(paths: NodePaths, layout: StateLayout): AddressFacts {
  const unusable: UnusableFile[] = [];
  const records = namesIn(layout.addresses).filter((name) => {
    try {
      return name.endsWith('.json') && readVersioned(join(layout.addresses, name), isAddressRecord);
    } catch (error) {
      if (!(error instanceof UnusableFile)) throw error;
      unusable.push(error);
      return false;
    }
  });
  const pointed = pointedStateDir(paths) ?? DEFAULT_STATE_DIR;
  const isSame = onHost(paths.hostRoot, pointed) === onHost(paths.hostRoot, paths.stateDir);
  return { records: records.length, unusable, otherStateDir: isSame ? undefined : pointed };
}

export function checkIpam({ addresses, state, cniConfigs, paths }: NodeFacts): CheckResult | undefined {
  const { records, unusable, otherStateDir } = addresses;
  const isUsed = [...state.attachments.values()].some(({ config }) => usesBywayIpam(config));
  if (!isUsed && records + unusable.length === 0) return undefined;
  const problems = unusable.map(({ kind, message }) =>
    kind === 'newer'
      ? warning('NewerRecord', message, "Use the agent's release of byway")
      : warning(
          'DamagedRecord',
          message,
          'A running agent writes it anew from its PodAddresses within 30 seconds',
        ),
  );
  if (isUsed && cniConfigs.multus && otherStateDir !== undefined) {
    problems.push(
      warning(
        'IPAMStateDirDiffers',
        `Under Multus, Byway's IPAM looks for the agent in ${otherStateDir} and not in ${paths.stateDir}, unless "ipam" has a "stateDir"`,
        `Have the agent run with --install, or run "byway install --state-dir ${paths.stateDir}"`,
      ),
    );
  }
  return check('IPAM', `has recorded the addresses of ${count(records, 'interface')}`, ...problems);
}
