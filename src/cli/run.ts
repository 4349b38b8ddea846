import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { describeError } from '../model/errors';
import type { Host } from '../model/host';
import { addAgentCommand } from './agent';
import { addCleanupCommand } from './cleanup';
import { addControllerCommand } from './controller';

/** Runs the command line and returns its exit code. */
export async function runCli(host: Host): Promise<number> {
  const program = new Command('byway')
    .description("Kubernetes Services on pods' secondary networks")
    .configureOutput({
      writeOut: (text) => host.stdout.write(text),
      writeErr: (text) => host.stderr.write(text),
    })
    .exitOverride();

  addAgentCommand(program, host);
  addControllerCommand(program, host);
  addCleanupCommand(program, host);

  program
    .command('version')
    .description('print the version')
    .action(() => void host.stdout.write(`byway ${version}\n`));

  try {
    await program.parseAsync(host.args, { from: 'user' });
    return 0;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    host.stderr.write(`byway: ${describeError(error)}\n`);
    return 1;
  }
}
