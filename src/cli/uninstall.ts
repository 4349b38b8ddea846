import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import type { NodePaths } from '../install/paths';
import { findsPlugin, uninstall } from '../install/uninstall';
import { pause } from '../kube/loops';
import type { Host } from '../model/host';
import { foundProblem } from './exit';
import { withNodePaths } from './install-flags';
import { say } from './output/print';

const PERIOD_MS = 2000;
/** The longest interval that a timer takes. */
const IDLE_MS = 2 ** 31 - 1;

interface UninstallFlags extends NodePaths {
  readonly wait?: true;
  readonly ignoreAttachments?: true;
  readonly doneFile?: string;
}

export function addUninstallCommand(program: Command, host: Host): void {
  withNodePaths(program.command('uninstall'))
    .description("take Byway's conflist off this node, and the rest once no pod needs it")
    .option('--wait', 'keep trying until the last pod that needs Byway has ended')
    .option('--ignore-attachments', "vouch that no attachment has Byway's entry any more")
    .option('--done-file <file>', 'in a DaemonSet: when finished, write this file and idle until stopped')
    .action((flags: UninstallFlags) => runUninstall(host, flags));
}

async function runUninstall(host: Host, flags: UninstallFlags): Promise<void> {
  const signal = host.stopSignal();
  const found = findsPlugin(flags);
  if (!found) {
    say(host, [
      `Found no plugin of Byway's in ${flags.cniBinDir}, and no config in ${flags.cniConfDir}.`,
      'If it was installed elsewhere, it is still there: give --cni-bin-dir and --cni-conf-dir (paths in the chart).',
    ]);
  }
  for (let before: readonly string[] = []; ;) {
    const { done, waitingFor } = await uninstall(flags, {
      signal,
      ignoreAttachments: flags.ignoreAttachments,
    });
    const news = waitingFor.filter((each) => !before.includes(each));
    say(host, [...done, ...news.map((each) => `waiting for ${each}`)]);
    if (waitingFor.length === 0) break;
    before = waitingFor;
    if (flags.wait) await pause(PERIOD_MS, signal);
    if (!flags.wait || signal.aborted) {
      say(host, ['Not finished: the binary and the records stay. Run it again later, or with --wait.']);
      throw foundProblem();
    }
  }
  say(host, [found ? 'Byway is off this node.' : `Nothing more to remove there, or in ${flags.stateDir}.`]);
  if (flags.doneFile === undefined) return;
  writeFileSync(flags.doneFile, '');
  while (!signal.aborted) await pause(IDLE_MS, signal);
}
