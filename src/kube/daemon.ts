import { setFlagsFromString } from 'node:v8';
import { describeError } from '../model/errors';
import type { Host } from '../model/host';
import { createLogger, type Logger } from '../telemetry/log';
import type { LogLevel } from '../telemetry/log-level';
import { Metrics } from '../telemetry/metrics';
import { Readiness } from '../telemetry/readiness';
import type { ListenAddress } from '../telemetry/listen-address';
import { serveTelemetry } from '../telemetry/server';
import { connect, type KubeClient } from './client';
import type { ClusterChoice } from './kubeconfig';

export interface DaemonFlags extends ClusterChoice {
  readonly logLevel: LogLevel;
  readonly metricsAddress?: ListenAddress;
}

/** What the controller and the agent are both given. Informers, queues and recorders take it whole. */
export interface Daemon {
  readonly client: KubeClient;
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly readiness: Readiness;
}

/** Runs `main` with a signal that SIGTERM aborts. */
export async function runDaemon(
  host: Host,
  flags: DaemonFlags,
  main: (daemon: Daemon, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  // V8 would grow its young generation to 32 MB at the first long list, and keep it. The flag that
  // sets that size outright is read only at start-up, when a single executable takes no flags.
  setFlagsFromString('--semi-space-growth-factor=1');
  const signal = host.stopSignal();
  const daemon = {
    client: await connect(flags, host.env),
    log: createLogger(flags.logLevel, host.stderr),
    metrics: new Metrics(),
    readiness: new Readiness(),
  };
  const server = flags.metricsAddress && (await serveTelemetry(flags.metricsAddress, daemon));
  try {
    await main(daemon, signal);
    daemon.log.info('stopped');
  } catch (error) {
    daemon.log.fatal({ error: describeError(error) }, 'stopped');
    throw error;
  } finally {
    server?.close().closeAllConnections();
  }
}
