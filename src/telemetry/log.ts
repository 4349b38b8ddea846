import { pino, stdTimeFunctions, type DestinationStream, type Logger } from 'pino';
import type { LogLevel } from './log-level';

export type { Logger };

/** One JSON object a line, with `level`, `time` and `msg`. */
export function createLogger(level: LogLevel, output: DestinationStream): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: null, timestamp: stdTimeFunctions.isoTime, formatters }, output);
}
