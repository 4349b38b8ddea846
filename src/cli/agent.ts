import { type Command, InvalidArgumentError, Option } from 'commander';
import type { InstallSettings } from '../install/plan';
import type { DaemonFlags } from '../kube/daemon';
import { describeError } from '../model/errors';
import type { Host } from '../model/host';
import { type HostLink, parseHostNetworks } from '../model/npwg/host-network';
import { DATAPLANE_NAMES, type DataplaneName } from '../proxy/dataplane';
import { withDaemonFlags } from './flags';
import { ownExecutable } from './install';
import { withInstallFlags } from './install-flags';

const DATAPLANES = {
  auto: DATAPLANE_NAMES,
  nftables: ['nftables'],
  iptables: ['iptables-nft', 'iptables-legacy'],
  'iptables-nft': ['iptables-nft'],
  'iptables-legacy': ['iptables-legacy'],
} as const satisfies Record<string, readonly DataplaneName[]>;

interface AgentFlags extends DaemonFlags, InstallSettings {
  readonly nodeName: string;
  readonly install?: true;
  readonly avoidDeadBackends: boolean;
  readonly hostNetwork: readonly HostLink[];
  readonly backend: keyof typeof DATAPLANES;
}

export function addAgentCommand(program: Command, host: Host): void {
  withInstallFlags(withDaemonFlags(program.command('agent')))
    .description("keep the Services of one node's pods current")
    .requiredOption('--node-name <name>', "this node's name in the cluster")
    .option('--install', "also install the plugin, and keep its conflist in step with the primary's")
    .option(
      '--host-network <ns/name:interface>',
      "serve this network's Services to the host itself (repeatable)",
      moreHostLinks,
      [],
    )
    .option(
      '--no-avoid-dead-backends',
      "go on using backends that don't answer, and leave pods' ARP timers alone",
    )
    .addOption(
      new Option('--backend <name>', 'the kind of rules to write')
        .choices(Object.keys(DATAPLANES))
        .default('auto'),
    )
    .action(async (flags: AgentFlags) => {
      const { runDaemon } = await import('../kube/daemon');
      const { runAgent } = await import('../agent/agent');
      const options = {
        ...flags,
        executable: flags.install && ownExecutable(host),
        dataplanes: DATAPLANES[flags.backend],
      };
      await runDaemon(host, flags, (daemon, signal) => runAgent(daemon, options, signal));
    });
}

function moreHostLinks(text: string, earlier: HostLink[]): HostLink[] {
  try {
    return [...earlier, ...parseHostNetworks(text)];
  } catch (error) {
    throw new InvalidArgumentError(`${describeError(error)}.`);
  }
}
