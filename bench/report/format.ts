import type { Row } from '../rows';
import { LIMIT_MS, type Result } from './result';

const digits = (value: number): string => value.toLocaleString('en', { maximumSignificantDigits: 3 });

export function figure(value: number | null, unit: Row['unit']): string {
  if (value === null) return `> ${figure(LIMIT_MS, unit)}`;
  return unit === 'ms' && value >= 1000 ? `${digits(value / 1000)} s` : `${digits(value)} ${unit}`;
}

export const factor = (value: number): string => `${digits(value)}×`;

export function ratioOf({ ratio, peer = '', contenders }: Result): string {
  return ratio === undefined ? '' : `${contenders[peer]?.median === null ? '< ' : ''}${factor(ratio)}`;
}

export function verdictOf({ target, unit }: Row, { met }: Result): string {
  if (target === undefined) return '';
  const bound =
    'worst' in target
      ? `worst ≤ ${figure(target.worst, unit)}`
      : 'ratio' in target
        ? `≤ ${factor(target.ratio)}`
        : `≥ ${factor(target.leastRatio)}`;
  return met === undefined ? bound : `${bound}: ${met ? 'met' : 'missed'}`;
}

/** For the terminal. */
export function describeResult(row: Row, result: Result): string {
  const lines = Object.entries(result.contenders).map(([name, { median, p99, samples }]) => {
    const cells = [
      figure(median, row.unit).padStart(10),
      `p99 ${figure(p99, row.unit).padEnd(10)}`,
      `n=${samples}`,
    ];
    return `    ${name.padEnd(25)}${cells.join('  ')}`;
  });
  return [`  ${row.name}  ${ratioOf(result)}  ${verdictOf(row, result)}`.trimEnd(), ...lines].join('\n');
}
