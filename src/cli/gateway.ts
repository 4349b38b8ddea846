import type { Command } from 'commander';
import { GATEWAY_STATE_DIR } from '../model/api/balancer';
import type { Host } from '../model/host';
import type { TelemetryFlags } from '../telemetry/run-with-telemetry';
import { withObservedFlags } from './flags';

export function addGatewayCommand(program: Command, host: Host): void {
  withObservedFlags(program.command('gateway'))
    .description("announce a load balancer's addresses; the controller runs this in gateway pods")
    .option('--state-dir <directory>', 'where its key and its config files are kept', GATEWAY_STATE_DIR)
    .option('--bgp <json>', "the class's spec.bgp")
    .action(async (flags: TelemetryFlags & { stateDir: string; bgp?: string }) => {
      const { runWithTelemetry: runObserved } = await import('../telemetry/run-with-telemetry');
      const { runGateway } = await import('../gateway/gateway');
      await runObserved(host, flags, (observers, signal) => runGateway(observers, flags, signal));
    });
}
