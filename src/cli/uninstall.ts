import { existsSync, writeFileSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { NodePaths } from '../install/paths';
import { uninstall } from '../install/uninstall';
import { findsPlugin, wrongPaths } from '../install/wrong-paths';
import { pause } from '../kube/loops';
import type { Host } from '../model/host';
import { describeProblem } from '../model/problem';
import { foundProblem } from './exit';
import { withClusterFlags } from './flags';
import { withNodePaths } from './install-flags';
import { say } from './output/print';
import type { ClusterUninstallFlags } from './uninstall/cluster';

const PERIOD_MS = 2000;
/** The longest interval that a timer takes. */
const IDLE_MS = 2 ** 31 - 1;
const NODE_ONLY = ['cniBinDir', 'cniConfDir', 'stateDir', 'hostRoot', 'ignoreAttachments', 'doneFile'];
const CLUSTER_ONLY = ['kubeconfig', 'context', 'dryRun', 'keepCrds', 'helmRevision'];

interface UninstallFlags extends NodePaths, ClusterUninstallFlags {
  readonly cluster?: true;
  readonly ignoreAttachments?: true;
  readonly doneFile?: string;
}

export function addUninstallCommand(program: Command, host: Host): void {
  const command = program
    .command('uninstall')
    .description('take Byway off this node, or with --cluster off every node and out of the cluster')
    .addOption(new Option('--cluster', 'remove all of Byway; no Service is deleted').conflicts(NODE_ONLY))
    .option(
      '--wait',
      'let new pods start without Byway now, and finish when the last that needs it has ended',
    )
    .option('--dry-run', 'with --cluster: only say what stands in the way, or what would go')
    .option('--keep-crds', "with --cluster: keep Byway's CRDs, and the networks, pools, classes and claims")
    .addOption(new Option('--helm-revision <number>', "as the chart's hook").argParser(revision).hideHelp());
  withNodePaths(withClusterFlags(command))
    .option('--ignore-attachments', "vouch that no attachment has Byway's entry any more")
    .option('--done-file <file>', 'in a DaemonSet: when finished, write this file and idle until stopped')
    .action(async (flags: UninstallFlags) => {
      if (flags.cluster) return (await import('./uninstall/cluster')).uninstallCluster(host, flags);
      // Otherwise whoever forgot --cluster would uninstall the machine that they sit at.
      const stray = command.options.find(
        (option) => CLUSTER_ONLY.includes(option.attributeName()) && option.attributeName() in flags,
      );
      if (stray) throw new Error(`--${stray.name()} needs --cluster`);
      return uninstallNode(host, flags);
    });
}

function revision(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give the release's revision.");
}

async function uninstallNode(host: Host, flags: UninstallFlags): Promise<void> {
  const signal = host.stopSignal();
  const { doneFile } = flags;
  // A container that restarts after it has finished no longer has the state that vouched for its paths.
  const problem = doneFile !== undefined && existsSync(doneFile) ? undefined : wrongPaths(flags);
  if (problem) throw new Error(`nothing was changed. ${describeProblem(problem)}`);
  const found = findsPlugin(flags);
  if (!found)
    say(host, [`Found no plugin of Byway's in ${flags.cniBinDir}, and no config in ${flags.cniConfDir}.`]);
  await removeOnceUnused(host, flags, signal);
  say(host, [found ? 'Byway is off this node.' : `Nothing more to remove there, or in ${flags.stateDir}.`]);
  if (doneFile === undefined) return;
  writeFileSync(doneFile, '');
  while (!signal.aborted) await pause(IDLE_MS, signal);
}

async function removeOnceUnused(host: Host, flags: UninstallFlags, signal: AbortSignal): Promise<void> {
  for (let before: readonly string[] = []; ;) {
    const { done, waitingFor } = await uninstall(flags, {
      signal,
      ignoreAttachments: flags.ignoreAttachments,
    });
    const news = waitingFor.filter((each) => !before.includes(each));
    say(host, [...done, ...news.map((each) => `waiting for ${each}`)]);
    if (waitingFor.length === 0) return;
    before = waitingFor;
    if (flags.wait) await pause(PERIOD_MS, signal);
    if (!flags.wait || signal.aborted) {
      say(host, ['Not finished: the binary and the records stay. Run it again later, or with --wait.']);
      throw foundProblem();
    }
  }
}
