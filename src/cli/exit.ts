import { CommanderError } from 'commander';

export const ExitCode = { Fine: 0, CouldNotRun: 1, FoundFault: 2 } as const;

/** Ends a command that has printed its report, and found in it something that doesn't work. */
export function foundFault(): CommanderError {
  return new CommanderError(ExitCode.FoundFault, 'byway.foundFault', 'found a fault');
}
