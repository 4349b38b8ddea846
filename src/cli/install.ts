import { existsSync } from 'node:fs';
import { isSea } from 'node:sea';
import type { Command } from 'commander';
import { CniDirectoryWatcher } from '../install/cni-directory-watcher';
import { Installer, type InstallOutcome } from '../install/installer';
import { onHost } from '../install/paths';
import type { InstallSettings } from '../install/plan';
import { placementIn, type Placement } from '../install/cni-configs';
import type { Host } from '../model/host';
import { describeProblem } from '../model/problem';
import { unknownKeysIn } from '../model/npwg/plugin-entry';
import { StateLayout } from '../state/layout';
import { nodePath } from '../state/snapshot';
import { withInstallFlags } from './install-flags';
import { say } from './output/print';

const PLACED: Readonly<Record<Placement, string>> = {
  conflist: "Byway is in the node's conflist, and attaches pods' networks.",
  'after-multus': "Byway follows Multus in the node's conflist.",
  auxiliary: "Byway is in Multus's auxiliary chain.",
  none: 'Byway is in no conflist of the node, so the agent adopts running pods. `byway doctor` says how to cover their first packets.',
};

export function addInstallCommand(program: Command, host: Host): void {
  withInstallFlags(program.command('install'))
    .description("put the plugin and its conflist on this node; the primary network's file is never changed")
    .option('--watch', "keep running, and follow the primary's conflist as it changes")
    .action((flags: InstallSettings & { watch?: true }) => {
      const unknown = unknownKeysIn(flags.pluginConfig ?? {}, '--plugin-config');
      say(
        host,
        unknown.map((problem) => `Warning: ${describeProblem(problem)}`),
      );
      return (flags.watch ? follow : installOnce)(host, flags);
    });
}

/** The file that `install` copies. */
export function ownExecutable(host: Host): string {
  if (!isSea())
    throw new Error('only the built executable can install itself: run `npm run build`, then dist/byway');
  return host.executable;
}

async function installOnce(host: Host, settings: InstallSettings): Promise<void> {
  const outcome = await new Installer(ownExecutable(host), settings).sync({});
  say(host, outcome.done);
  if (outcome.problem !== undefined) throw new Error(outcome.problem);
  say(host, [summary(outcome)]);
  if (!existsSync(nodePath(new StateLayout(onHost(settings.hostRoot, settings.stateDir))))) {
    say(host, [
      'No agent has run on this node yet. Start `byway agent`: pods that ask for networks need it.',
    ]);
  }
}

function follow(host: Host, settings: InstallSettings): Promise<void> {
  const installer = new Installer(ownExecutable(host), settings);
  let last = '';
  return new CniDirectoryWatcher(settings, async () => {
    const outcome = await installer.sync({});
    say(host, [...outcome.done, ...[summary(outcome)].filter((line) => line !== last)]);
    last = summary(outcome);
  }).run(host.stopSignal());
}

function summary({ problem, cniConfigs }: InstallOutcome): string {
  return problem ?? PLACED[placementIn(cniConfigs)];
}
