import type { Host } from '../model/host';
import { type TelemetryFlags, type Telemetry, runWithTelemetry } from '../telemetry/run-with-telemetry';
import { KubeClient } from './client';
import { loadKubeconfig, type KubeconfigFlags } from './kubeconfig';

export interface DaemonFlags extends KubeconfigFlags, TelemetryFlags {}

/** What the controller and the agent are both given. Informers, queues and recorders take it whole. */
export interface Daemon extends Telemetry {
  readonly client: KubeClient;
}

/** Runs `main` with a signal that SIGTERM aborts. */
export async function runDaemon(
  host: Host,
  flags: DaemonFlags,
  main: (daemon: Daemon, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  // Clusters put HTTPS_PROXY in every pod for the way out, often with no exception for the API server's address.
  const client = new KubeClient(await loadKubeconfig(flags, host.env), {});
  await runWithTelemetry(host, flags, (telemetry, signal) => main({ ...telemetry, client }, signal));
}
