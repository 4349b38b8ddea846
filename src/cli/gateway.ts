import type { Command } from 'commander';
import { GATEWAY_STATE_DIR } from '../model/api/balancer';
import type { Host } from '../model/host';
import type { ObservedFlags } from '../telemetry/observed';
import { withObservedFlags } from './flags';

export function addGatewayCommand(program: Command, host: Host): void {
  withObservedFlags(program.command('gateway'))
    .description("hold a load balancer's addresses; the controller runs this in gateway pods")
    .option('--state-dir <directory>', "where keepalived's files are kept", GATEWAY_STATE_DIR)
    .action(async (flags: ObservedFlags & { stateDir: string }) => {
      const { runObserved } = await import('../telemetry/observed');
      const { runGateway } = await import('../gateway/gateway');
      await runObserved(host, flags, (observers, signal) => runGateway(observers, flags.stateDir, signal));
    });
}
