import { Command, InvalidArgumentError, Option } from 'commander';
import { GROWTH_ROWS, HEADLINES, type Row, ROWS } from './rows';
import { BYWAY_IPTABLES, PROXIES, type Proxy } from './cluster/proxies';

export interface Options {
  readonly rows: readonly Row[];
  readonly proxies: readonly Proxy[];
  readonly quick: boolean;
  /** Divides the numbers of Services, pods and policies. */
  readonly shrink: number;
  /** Only the whole work, with every contender, is saved. */
  readonly save: boolean;
}

const GROUPS: Readonly<Record<string, readonly Row[]>> = { table: HEADLINES, growth: GROWTH_ROWS };

/** Exits on a problem or `--help`. */
export function parseOptions(args: readonly string[]): Options {
  const command = new Command('npm run bench --')
    .description('Measures Byway and its peers, and merges the results into docs/performance.*')
    .argument('[rows...]', 'names of rows, their first words (change, add), table or growth', moreRows, [])
    .option('--quick', "few repeats, without Byway's iptables data plane; saves nothing")
    .addOption(
      new Option('--only <proxies...>', 'just these proxies; saves nothing').choices(
        PROXIES.map(({ name }) => name),
      ),
    )
    .option(
      '--shrink <divisor>',
      'fewer Services, pods and policies, to try the benchmark itself; saves nothing',
      divisor,
    )
    .addHelpText(
      'after',
      `\nRows:\n${ROWS.map(({ name, work }) => `  ${name.padEnd(24)}${work}`).join('\n')}`,
    )
    .parse(args, { from: 'user' });
  const [rows] = command.processedArgs as [Row[]];
  const {
    quick = false,
    only,
    shrink = 1,
  } = command.opts<{ quick?: boolean; only?: string[]; shrink?: number }>();
  return {
    rows: rows.length > 0 ? rows : ROWS,
    proxies: PROXIES.filter((proxy) => only?.includes(proxy.name) ?? !(quick && proxy === BYWAY_IPTABLES)),
    quick,
    shrink,
    save: !quick && only === undefined && shrink === 1,
  };
}

function moreRows(word: string, earlier: readonly Row[]): Row[] {
  const exact = ROWS.filter(({ name }) => name === word);
  const begun = HEADLINES.filter(({ name }) => name.startsWith(`${word}-`));
  const rows = Object.hasOwn(GROUPS, word) ? GROUPS[word] : exact.length > 0 ? exact : begun;
  if (!rows?.length) throw new InvalidArgumentError('There is no such row; --help lists them.');
  return [...earlier, ...rows];
}

function divisor(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Write a whole number from 1 up.');
  return Number(text);
}
