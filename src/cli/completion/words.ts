import type { Command, Option } from 'commander';

/** A command line up to the cursor. */
export interface TypedWords {
  /** Absent until one is named. */
  readonly command?: Command;
  readonly args: readonly string[];
  /** The values given so far, by their long flags. */
  readonly flags: ReadonlyMap<string, string>;
  /** The flag whose value is at the cursor. */
  readonly option?: Option;
  /** What has been typed of the word or value at the cursor. */
  readonly prefix: string;
}

/** `before` has its command first. Commander's own parser would stop at the first word that is unfinished or wrong. */
export function readWords(program: Command, before: readonly string[], current: string): TypedWords {
  const command = program.commands.find((each) => each.name() === before[0]);
  const options = (command ? [command] : program.commands).flatMap((each) => each.options);
  const named = (flag: string | undefined): Option | undefined =>
    options.find(
      ({ long, short, required }) => required && flag !== undefined && [long, short].includes(flag),
    );
  const args: string[] = [];
  const flags = new Map<string, string>();
  let pending: Option | undefined;
  for (const word of before.slice(command ? 1 : 0)) {
    const [, flag, joined] = /^(--[^=]*|-.)(?:=?(.+))?$/s.exec(word) ?? [];
    const [option, value] = pending ? [pending, word] : [named(flag), joined];
    // bash leaves the quotes on.
    if (option?.long && value !== undefined) flags.set(option.long, value.replace(/^(["'])(.*)\1$/, '$2'));
    else if (flag === undefined) args.push(word);
    pending = value === undefined ? option : undefined;
  }
  const [, flag, value = ''] = /^(-[^=]*)=(.*)$/s.exec(current) ?? [];
  const joined = pending ? undefined : named(flag);
  return { command, args, flags, option: pending ?? joined, prefix: joined ? value : current };
}
