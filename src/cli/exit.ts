import { CommanderError } from 'commander';

export const ExitCode = { Fine: 0, CouldNotRun: 1, FoundProblem: 2 } as const;

/** Ends a command that has printed its report, and found in it something that doesn't work. */
export function foundProblem(): CommanderError {
  return new CommanderError(ExitCode.FoundProblem, 'byway.foundProblem', 'found a problem');
}
