import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseListenAddress, type ListenAddress } from '../telemetry/listen-address';
import { LOG_LEVELS } from '../telemetry/log-level';
import { FORMATS } from './output/print';

const SHARED_VALUE_FLAGS = ['--kubeconfig', '--context', '-n', '--namespace', '-o', '--output'];

/** kubectl takes its flags before the command too. Puts the command first. */
export function commandFirst(args: readonly string[]): readonly string[] {
  const at = args.findIndex(
    (arg, index) => !arg.startsWith('-') && !SHARED_VALUE_FLAGS.includes(args[index - 1] ?? ''),
  );
  return at > 0 ? [...args.slice(at, at + 1), ...args.toSpliced(at, 1)] : args;
}

/** Adds `OutputFlags`. */
export function withOutputFlag(command: Command): Command {
  const option = new Option('-o, --output <format>', 'more detail, or data').choices(FORMATS);
  const choose = option.parseArg?.bind(option);
  // kubectl also takes -o=json.
  return command.addOption(
    option.argParser((text, before: unknown) => choose?.(text.replace(/^=/, ''), before)),
  );
}

/** Adds the flags of a `ClusterChoice`. */
export function withClusterFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig (default: KUBECONFIG, ~/.kube/config, in-cluster)')
    .option('--context <name>', "the kubeconfig's context to use");
}

/** For a command that needs no cluster, so that an alias such as `byway --context prod` still runs it. */
export function ignoringClusterFlags(command: Command): Command {
  return command
    .addOption(new Option('--kubeconfig <file>').hideHelp())
    .addOption(new Option('--context <name>').hideHelp());
}

/** Adds `DaemonFlags`. */
export function withDaemonFlags(command: Command): Command {
  return withObservedFlags(withClusterFlags(command));
}

/** Adds `ObservedFlags`. */
export function withObservedFlags(command: Command): Command {
  return command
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
