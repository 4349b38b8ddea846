import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseListenAddress, type ListenAddress } from '../telemetry/listen-address';
import { LOG_LEVELS } from '../telemetry/log-level';

/** Adds the flags of a `ClusterChoice`. */
export function withClusterFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig (default: KUBECONFIG, ~/.kube/config, in-cluster)')
    .option('--context <name>', "the kubeconfig's context to use");
}

/** Adds `DaemonFlags`. */
export function withDaemonFlags(command: Command): Command {
  return withClusterFlags(command)
    .addOption(
      new Option('--log-level <level>', 'the least level to log').choices(LOG_LEVELS).default('info'),
    )
    .option('--metrics-address <[host]:port>', 'serve /metrics, /healthz and /readyz here', listenAddress);
}

function listenAddress(text: string): ListenAddress {
  const address = parseListenAddress(text);
  if (!address) throw new InvalidArgumentError('Write it as :9090, 127.0.0.1:9090 or [::1]:9090.');
  return address;
}
