import type { Host } from '../model/host';
import { type ObservedFlags, type Observers, runObserved } from '../telemetry/observed';
import { connect, type KubeClient } from './client';
import type { ClusterChoice } from './kubeconfig';

export interface DaemonFlags extends ClusterChoice, ObservedFlags {}

/** What the controller and the agent are both given. Informers, queues and recorders take it whole. */
export interface Daemon extends Observers {
  readonly client: KubeClient;
}

/** Runs `main` with a signal that SIGTERM aborts. */
export async function runDaemon(
  host: Host,
  flags: DaemonFlags,
  main: (daemon: Daemon, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const client = await connect(flags, host.env);
  await runObserved(host, flags, (observers, signal) => main({ ...observers, client }, signal));
}
