import { Argument, type Command } from 'commander';
import { basename } from 'node:path';
import type { Host } from '../model/host';
import { SCRIPTS } from './completion/scripts';
import { commandFirst, ignoringClusterFlags } from './flags';

export function addCompletionCommand(program: Command, host: Host): void {
  ignoringClusterFlags(program.command('completion'))
    .description("print the script that completes commands, flags and the cluster's names in a shell")
    .addArgument(new Argument('<shell>', 'the shell that is to read it').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => void host.stdout.write(SCRIPTS[shell]));
}

/** The words to complete, if one of those scripts calls, or kubectl does for `kubectl byway`. */
export function wordsToComplete({ invokedAs, args }: Host): readonly string[] | undefined {
  if (basename(invokedAs) === 'kubectl_complete-byway') return args;
  // An alias may put flags first.
  const [command, ...words] = commandFirst(args);
  return command === '__complete' ? words : undefined;
}
