import type { Command } from 'commander';
import type { NodePaths } from '../install/paths';
import type { KubeconfigFlags } from '../kube/kubeconfig';
import type { Host } from '../model/host';
import { parseNodeName } from './cluster/names';
import type { DoctorReport } from './doctor/judge';
import { foundProblem } from './exit';
import { withClusterFlags, withOutputFlag } from './flags';
import { withNodePaths } from './install-flags';
import { print, type OutputFlags } from './output/print';

interface DoctorFlags extends NodePaths, KubeconfigFlags, OutputFlags {
  readonly node?: string;
}

export function addDoctorCommand(program: Command, host: Host): void {
  const command = withNodePaths(program.command('doctor')).description(
    "check a node's kernel, CNI files, agent and pods, and change nothing",
  );
  const pathOptions = [...command.options];
  command.option('--node <name>', "check this node through its agent's pod, not this machine", parseNodeName);

  const examineHere = async (flags: DoctorFlags): Promise<DoctorReport> => {
    const { gatherNode } = await import('./doctor/gather');
    const { judgeNode } = await import('./doctor/judge');
    return judgeNode(await gatherNode(flags, command.getOptionValueSource('stateDir') !== 'default'));
  };
  const examineThere = async (flags: DoctorFlags, node: string): Promise<DoctorReport> => {
    const { connect } = await import('../kube/client');
    const { examineNode } = await import('./doctor/remote');
    const given = pathOptions
      .filter((option) => command.getOptionValueSource(option.attributeName()) !== 'default')
      .map((option) => `--${option.name()}=${String(command.getOptionValue(option.attributeName()))}`);
    return examineNode(await connect(flags, host.env), node, given);
  };

  withOutputFlag(withClusterFlags(command)).action(async (flags: DoctorFlags) => {
    const { drawDoctorReport } = await import('./doctor/draw');
    const report = await (flags.node === undefined ? examineHere(flags) : examineThere(flags, flags.node));
    await print(host, flags, report, drawDoctorReport);
    if (!report.healthy) throw foundProblem();
  });
}
