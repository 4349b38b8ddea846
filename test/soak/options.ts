import { parseArgs } from 'node:util';
import { anySeed, positive } from '../support/options';

export interface SoakOptions {
  minutes: number;
  seed: number;
}

export function soakOptions(args: string[]): SoakOptions {
  const { values } = parseArgs({
    args,
    options: { minutes: { type: 'string', default: '30' }, seed: { type: 'string', default: anySeed() } },
  });
  return { minutes: positive('minutes', values.minutes), seed: positive('seed', values.seed) };
}
