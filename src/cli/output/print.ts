import { hasCode } from '../../model/errors';
import type { Host } from '../../model/host';
import { printable } from '../../model/problem';
import { render, type Line } from './line';

export const FORMATS = ['wide', 'json', 'yaml'] as const;

export interface OutputFlags {
  readonly output?: (typeof FORMATS)[number];
}

export interface DrawOptions {
  readonly wide: boolean;
  /** Infinite in a pipe, where a sentence stays on one line for grep. */
  readonly columns: number;
}

const MAX_COLUMNS = 120;

type DrawReport<Report> = (report: Report, options: DrawOptions) => readonly Line[];

/** Prints a report as data, or as `draw` has it. */
export async function print<Report extends object>(
  host: Pick<Host, 'stdout' | 'env'>,
  flags: OutputFlags,
  report: Report,
  draw: DrawReport<Report>,
): Promise<void> {
  await write(host, await format(host, flags, report, draw));
}

export async function format<Report extends object>(
  { stdout, env }: Pick<Host, 'stdout' | 'env'>,
  { output }: OutputFlags,
  report: Report,
  draw: DrawReport<Report>,
): Promise<string> {
  if (output === 'json' || output === 'yaml') return serialise(report, output);
  const terminal = stdout.isTTY === true;
  const columns = terminal ? Math.min(stdout.columns || MAX_COLUMNS, MAX_COLUMNS) : Infinity;
  const colour = terminal && !env.NO_COLOR && env.TERM !== 'dumb';
  return render(draw(report, { wide: output === 'wide', columns }), colour);
}

/** Resolves to whether anyone still reads. A reader that has gone away is no error. */
export async function write({ stdout }: Pick<Host, 'stdout'>, text: string): Promise<boolean> {
  const failure = await new Promise<unknown>((resolve) => stdout.write(text, resolve));
  if (failure && !hasCode(failure, 'EPIPE')) throw new Error('cannot write the output', { cause: failure });
  return !failure;
}

/** For a command that tells of its steps as it goes. */
export function say(host: Host, lines: readonly string[]): void {
  for (const line of lines) host.stdout.write(`${printable(line)}\n`);
}

// Both formats would let C1 controls and direction marks through.
async function serialise(report: object, format: 'json' | 'yaml'): Promise<string> {
  const json = JSON.stringify(
    report,
    (_, value: unknown) => (typeof value === 'string' ? printable(value) : value),
    2,
  );
  if (format === 'json') return `${json}\n`;
  const { stringify } = await import('yaml');
  return stringify(JSON.parse(json), { lineWidth: 0, version: '1.1' });
}
