import type { Command } from 'commander';
import type { DaemonFlags } from '../kube/daemon';
import type { Host } from '../model/host';
import { withDaemonFlags } from './flags';

export function addControllerCommand(program: Command, host: Host): void {
  withDaemonFlags(program.command('controller'))
    .description("publish Services' pods at their secondary addresses; replicas elect a leader")
    .action(async (flags: DaemonFlags) => {
      const { runDaemon } = await import('../kube/daemon');
      const { runController } = await import('../controller/controller');
      await runDaemon(host, flags, runController);
    });
}
