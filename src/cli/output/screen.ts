/** Drawing over a terminal's last picture. */
import { stripVTControlCharacters } from 'node:util';
import type { Host } from '../../model/host';
import { write } from './print';

const [HOME, ERASE_BELOW] = ['\x1b[H', '\x1b[J'];

export function canRedraw({ stdout, env }: Host): boolean {
  return stdout.isTTY === true && env.TERM !== 'dumb';
}

/** Cuts the text to the screen, so that its top stays in view. Resolves to whether anyone still reads. */
export function redraw(host: Host, text: string): Promise<boolean> {
  const [columns, rows] = [host.stdout.columns || Infinity, host.stdout.rows || Infinity];
  const lines = text.trimEnd().split('\n');
  const fitting = (room: number): string[] =>
    lines.filter((line) => (room -= Math.ceil(stripVTControlCharacters(line).length / columns) || 1) >= 0);
  // The cursor takes the last row.
  const shown = fitting(rows - 1).length === lines.length ? lines : fitting(rows - 2);
  const rest = shown === lines ? [] : [`... and ${lines.length - shown.length} more lines`];
  return write(host, `${HOME}${ERASE_BELOW}${[...shown, ...rest].join('\n')}\n`);
}
