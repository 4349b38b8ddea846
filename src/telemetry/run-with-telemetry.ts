import { setFlagsFromString } from 'node:v8';
import { describeError } from '../model/errors';
import type { Host } from '../model/host';
import type { ListenAddress } from './listen-address';
import { createLogger, type Logger } from './log';
import type { LogLevel } from './log-level';
import { Metrics } from './metrics';
import { Readiness } from './readiness';
import { serveTelemetry } from './server';

export interface TelemetryFlags {
  readonly logLevel: LogLevel;
  readonly metricsAddress?: ListenAddress;
}

export interface Telemetry {
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly readiness: Readiness;
}

/** Runs a long-lived `main`, with a signal that SIGTERM aborts. */
export async function runWithTelemetry(
  host: Host,
  flags: TelemetryFlags,
  main: (telemetry: Telemetry, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  // V8 would grow its young generation at the first long list, and keep it: 27 MiB in an agent with 1,000 Services.
  // The flag that sets that size outright is read only at start-up, and Node 20's single executables take no flags.
  setFlagsFromString('--semi-space-growth-factor=1');
  // It would also let the old generation grow to several times what is alive before collecting it: 8 MiB there.
  setFlagsFromString('--heap-growing-percent=25');
  const signal = host.stopSignal();
  const telemetry = {
    log: createLogger(flags.logLevel, host.stderr),
    metrics: new Metrics(),
    readiness: new Readiness(),
  };
  const server = flags.metricsAddress && (await serveTelemetry(flags.metricsAddress, telemetry));
  try {
    await main(telemetry, signal);
    telemetry.log.info('stopped');
  } catch (error) {
    telemetry.log.fatal({ error: describeError(error) }, 'stopped');
    throw error;
  } finally {
    server?.close().closeAllConnections();
  }
}
