import { hostname } from 'node:os';
import { isAbsolute } from 'node:path';
import { isByway } from '../../install/cni-file';
import { existsOnHost, onHost, type NodePaths } from '../../install/paths';
import { type CniConfigs, readCniConfigs } from '../../install/cni-configs';
import { pointedStateDir } from '../../install/pointer';
import { namesIn } from '../../linux/optional-files';
import { hasCode } from '../../model/errors';
import type { JsonObject } from '../../model/typed-json';
import { StateLayout } from '../../state/layout';
import { readAllRecords } from '../../state/records';
import { type AddressFacts, gatherAddresses } from './addresses';
import { gatherDelegates, type DelegateFacts } from './gather-delegates';
import { gatherKernel, type KernelFacts } from './gather-kernel';
import { gatherPods, type PodsFacts } from './gather-pods';
import { gatherState, type StateFacts } from './gather-state';
import { gatherUnrecorded } from './gather-unrecorded';

export interface NodeFacts {
  readonly node: string;
  readonly paths: NodePaths;
  readonly cniConfigs: CniConfigs;
  /** Byway's entry in the chain that the runtime calls for every pod. */
  readonly entry?: JsonObject;
  readonly kernel: KernelFacts;
  readonly state: StateFacts;
  readonly delegates: DelegateFacts;
  readonly pods: PodsFacts;
  readonly addresses: AddressFacts;
  /** The names of running pods whose record is lost. */
  readonly unrecorded: readonly string[];
}

/** Unless the user chose the state directory, the one that the installer named goes before the default. */
export async function gatherNode(where: NodePaths, stateDirIsChosen: boolean): Promise<NodeFacts> {
  if (!existsOnHost(where.hostRoot, '/proc')) {
    throw new Error(`${where.hostRoot} is not where a host's root is mounted: it has no proc directory`);
  }
  try {
    return await gather(where, stateDirIsChosen);
  } catch (cause) {
    throw hasCode(cause, 'EACCES', 'EPERM')
      ? new Error('doctor must run as root, or with --node', { cause })
      : cause;
  }
}

async function gather(where: NodePaths, stateDirIsChosen: boolean): Promise<NodeFacts> {
  const { hostRoot, cniBinDir, cniConfDir } = where;
  const cniConfigs = readCniConfigs(where);
  const chains = [...cniConfigs.files.slice(0, 1), ...(cniConfigs.multus?.auxiliaryFiles ?? [])];
  const entry = chains.flatMap(({ plugins }) => plugins).find(isByway);
  const named =
    typeof entry?.stateDir === 'string' && isAbsolute(entry.stateDir) ? entry.stateDir : undefined;
  const paths = {
    hostRoot,
    cniBinDir,
    cniConfDir,
    stateDir: stateDirIsChosen
      ? where.stateDir
      : (named ?? (entry ? undefined : pointedStateDir(where)) ?? where.stateDir),
  };
  // A container may have the state directory mounted anywhere.
  const layout = new StateLayout(
    existsOnHost(hostRoot, paths.stateDir) ? onHost(hostRoot, paths.stateDir) : paths.stateDir,
  );
  // Further on, a directory that is closed to us would pass for an empty one.
  namesIn(layout.root);

  const state = gatherState(layout);
  const { records } = readAllRecords(layout);
  return {
    node: hostname(),
    paths,
    cniConfigs,
    entry,
    kernel: await gatherKernel(hostRoot, state.node?.backend),
    state,
    delegates: await gatherDelegates(paths, entry, state.attachments, records),
    pods: await gatherPods(layout, hostRoot),
    addresses: gatherAddresses(paths, layout),
    unrecorded: await gatherUnrecorded(layout, hostRoot),
  };
}
