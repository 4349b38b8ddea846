import type { Command } from 'commander';
import type { NodePaths } from '../install/paths';
import type { Host } from '../model/host';
import { foundProblem } from './exit';
import { ignoringClusterFlags, withOutputFlag } from './flags';
import { withNodePaths } from './install-flags';
import { print, type OutputFlags } from './output/print';

export function addDoctorCommand(program: Command, host: Host): void {
  const command = withNodePaths(program.command('doctor')).description(
    "check this node's kernel, CNI files, agent and pods, and change nothing; needs no cluster",
  );
  withOutputFlag(ignoringClusterFlags(command)).action(async (flags: NodePaths & OutputFlags) => {
    const { gatherNode } = await import('./doctor/gather');
    const { judgeNode } = await import('./doctor/judge');
    const { drawDoctorReport } = await import('./doctor/draw');

    const stateDirIsChosen = command.getOptionValueSource('stateDir') !== 'default';
    const report = judgeNode(await gatherNode(flags, stateDirIsChosen));
    await print(host, flags, report, drawDoctorReport);
    if (!report.healthy) throw foundProblem();
  });
}
