import type { Command } from 'commander';
import type { KubeconfigFlags } from '../kube/kubeconfig';
import type { Host } from '../model/host';
import { parseNamespace } from './cluster/names';
import { foundProblem } from './exit';
import { withClusterFlags, withOutputFlag } from './flags';
import { print, type OutputFlags } from './output/print';

interface StatusFlags extends KubeconfigFlags, OutputFlags {
  readonly namespace?: string;
  readonly allNamespaces?: true;
  readonly selector?: string;
}

export function addStatusCommand(program: Command, host: Host): void {
  const command = program
    .command('status')
    .description(
      'show networks, Services and their backends, load balancers, and whether each node is current',
    )
    .option('-n, --namespace <name>', "the namespace (default: the context's)", parseNamespace)
    .option('-A, --all-namespaces', 'every namespace')
    .option('-l, --selector <labels>', 'only the Services with these labels, such as tier=db');
  withClusterFlags(withOutputFlag(command)).action(async (flags: StatusFlags) => {
    const { connect } = await import('../kube/client');
    const { gatherStatus } = await import('./status/gather');
    const { judgeStatus } = await import('./status/judge');
    const { drawStatus } = await import('./status/draw');

    const client = await connect(flags, host.env);
    const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? client.defaultNamespace);
    const status = judgeStatus(await gatherStatus(client, namespace, flags.selector));
    await print(host, flags, status, drawStatus);
    if (!status.healthy) throw foundProblem();
  });
}
