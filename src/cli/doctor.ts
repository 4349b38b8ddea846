import type { Command } from 'commander';
import { resolve } from 'node:path';
import { DEFAULT_CNI_BIN_DIR, DEFAULT_CNI_CONF_DIR, type NodePaths } from '../install/paths';
import type { Host } from '../model/host';
import { DEFAULT_STATE_DIR } from '../model/names';
import { foundFault } from './exit';
import { ignoringClusterFlags, withOutputFlag } from './flags';
import { print, type OutputFlags } from './output/print';

type DoctorFlags = OutputFlags & Omit<NodePaths, 'stateDir'> & Partial<NodePaths>;

export function addDoctorCommand(program: Command, host: Host): void {
  const absolute = (path: string): string => resolve(path);
  const command = program
    .command('doctor')
    .description("check this node's kernel, CNI files, agent and pods, and change nothing; needs no cluster")
    .option('--host-root <directory>', "in a container: where the host's root is mounted", absolute, '/')
    .option('--cni-conf-dir <directory>', "the runtime's network configs", absolute, DEFAULT_CNI_CONF_DIR)
    .option('--cni-bin-dir <directory>', "the runtime's plugins", absolute, DEFAULT_CNI_BIN_DIR)
    .option(
      '--state-dir <directory>',
      `Byway's state (default: the conflist's, or ${DEFAULT_STATE_DIR})`,
      absolute,
    );
  withOutputFlag(ignoringClusterFlags(command)).action(async (flags: DoctorFlags) => {
    const { gatherNode } = await import('./doctor/gather');
    const { judgeNode } = await import('./doctor/judge');
    const { drawDiagnosis } = await import('./doctor/draw');

    const diagnosis = judgeNode(await gatherNode(flags));
    await print(host, flags, diagnosis, drawDiagnosis);
    if (!diagnosis.healthy) throw foundFault();
  });
}
