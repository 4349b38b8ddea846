/** Answers a shell's request for completions. The format is Cobra's, which kubectl asks of its plugins. */
import type { Command, Option } from 'commander';
import type { Host } from '../../model/host';
import { printable } from '../../model/problem';
import { commandFirst } from '../flags';
import { namesFor } from './names';
import { readWords, type TypedWords } from './words';

/** The answer's last line. */
const Directive = { Files: 0, NoSpace: 2, NoFiles: 4, Directories: 16 } as const;

interface Candidate {
  readonly value: string;
  readonly description?: string;
}

type Completions = readonly Candidate[] | 'Files' | 'Directories';

/** The last of the words is the one at the cursor, and may be empty. */
export async function complete(program: Command, host: Host, words: readonly string[]): Promise<string> {
  const typed = readWords(program, commandFirst(words.slice(0, -1)), words.at(-1) ?? '');
  const found = await completionsOf(program, host, typed);
  if (typeof found === 'string') return `:${Directive[found]}\n`;
  const fitting = found.filter(({ value }) => value.startsWith(typed.prefix) && printable(value) === value);
  const goesOn = fitting.length > 0 && fitting.every(({ value }) => value.endsWith('/'));
  const lines = fitting.map(({ value, description }) => (description ? `${value}\t${description}` : value));
  return `${[...lines, `:${Directive.NoFiles | (goesOn ? Directive.NoSpace : 0)}`].join('\n')}\n`;
}

async function completionsOf(program: Command, host: Host, typed: TypedWords): Promise<Completions> {
  const { command, option, args, prefix } = typed;
  const help = program.createHelp();
  if (option) return valuesOf(option, host, typed);
  if (prefix.startsWith('-')) {
    return help
      .visibleOptions(command ?? program)
      .flatMap(({ long, short, description }) =>
        [long, prefix.length <= 2 ? short : undefined].flatMap((value) =>
          value ? { value, description } : [],
        ),
      );
  }
  if (!command) {
    const isCommandNext = args.length === 0 || args.join() === 'help';
    const commands = isCommandNext ? help.visibleCommands(program) : [];
    return commands.map((each) => ({ value: each.name(), description: each.description() }));
  }
  const [argument] = command.registeredArguments;
  if (argument?.argChoices) return plain(args.length === 0 ? argument.argChoices : []);
  return plain(argument ? await namesFor(argument.name(), host, typed) : []);
}

async function valuesOf(option: Option, host: Host, typed: TypedWords): Promise<Completions> {
  if (option.flags.endsWith('<file>')) return 'Files';
  if (option.flags.endsWith('<directory>')) return 'Directories';
  return plain(option.argChoices ?? (await namesFor(option.long ?? '', host, typed)));
}

function plain(values: readonly string[]): Candidate[] {
  return values.map((value) => ({ value }));
}
