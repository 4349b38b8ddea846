import { Command, CommanderError } from 'commander';
import { basename } from 'node:path';
import { describeError } from '../model/errors';
import type { Host } from '../model/host';
import { printable } from '../model/problem';
import { addAgentCommand } from './agent';
import { addCleanupCommand } from './cleanup';
import { addCompletionCommand, wordsToComplete } from './completion';
import { addControllerCommand } from './controller';
import { addDoctorCommand } from './doctor';
import { addExamples } from './examples';
import { ExitCode } from './exit';
import { addExplainCommand } from './explain';
import { commandFirst } from './flags';
import { addGatewayCommand } from './gateway';
import { addInstallCommand } from './install';
import { addLabelNamespaceCommand } from './label-namespace';
import { addUninstallCommand } from './uninstall';
import { addStatusCommand } from './status';
import { addVersionCommand } from './version';

/** Runs the command line and returns its exit code. */
export async function runCli(host: Host): Promise<number> {
  // Unheard, a closed pipe would end the process with a stack trace. `print` reports other failures.
  for (const stream of [host.stdout, host.stderr]) stream.on('error', () => undefined);

  const program = new Command(basename(host.invokedAs) === 'kubectl-byway' ? 'kubectl byway' : 'byway')
    .description("Kubernetes Services on pods' secondary networks")
    .configureOutput({
      writeOut: (text) => host.stdout.write(text),
      writeErr: (text) => host.stderr.write(text),
      outputError: (text, write) => write(`${printable(text.trimEnd())}\n`),
    })
    .exitOverride();

  addStatusCommand(program, host);
  addExplainCommand(program, host);
  addDoctorCommand(program, host);
  addAgentCommand(program, host);
  addControllerCommand(program, host);
  addGatewayCommand(program, host);
  addInstallCommand(program, host);
  addUninstallCommand(program, host);
  addLabelNamespaceCommand(program, host);
  addCleanupCommand(program, host);
  addVersionCommand(program, host);
  addCompletionCommand(program, host);
  addExamples(program);

  try {
    const words = wordsToComplete(host);
    if (words)
      host.stdout.write(await (await import('./completion/complete')).complete(program, host, words));
    else await program.parseAsync(commandFirst(host.args), { from: 'user' });
    return ExitCode.Fine;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    host.stderr.write(`byway: ${printable(describeError(error))}\n`);
    return ExitCode.CouldNotRun;
  }
}
