import type { Command } from 'commander';
import type { KubeconfigFlags } from '../kube/kubeconfig';
import type { Host } from '../model/host';
import type { Lister } from './cluster/gather';
import { parseNamespace } from './cluster/names';
import { foundProblem } from './exit';
import { withClusterFlags, withOutputFlag } from './flags';
import { print, type OutputFlags } from './output/print';
import type { StatusReport } from './status/judge';

interface StatusFlags extends KubeconfigFlags, OutputFlags {
  readonly namespace?: string;
  readonly allNamespaces?: true;
  readonly selector?: string;
  readonly watch?: true;
}

export function addStatusCommand(program: Command, host: Host): void {
  const command = program
    .command('status')
    .description(
      'show networks, address ranges, Services and their backends, load balancers, and whether each node is current',
    )
    .option('-n, --namespace <name>', "the namespace (default: the context's)", parseNamespace)
    .option('-A, --all-namespaces', 'every namespace')
    .option('-l, --selector <labels>', 'only the Services with these labels, such as tier=db')
    .option('-w, --watch', 'go on, and show each change');
  withClusterFlags(withOutputFlag(command)).action(async (flags: StatusFlags) => {
    const { connect } = await import('../kube/client');
    const { gatherStatus } = await import('./status/gather');
    const { judgeStatus } = await import('./status/judge');
    const { drawStatus } = await import('./status/draw');

    const client = await connect(flags, host.env);
    const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? client.defaultNamespace);
    const report = async (lister: Lister): Promise<StatusReport> =>
      judgeStatus(await gatherStatus(lister, namespace, flags.selector));
    if (flags.watch) return (await import('./status/watch')).watchStatus(host, flags, client, report);
    const status = await report(client);
    await print(host, flags, status, drawStatus);
    if (status.healthy === false) throw foundProblem();
  });
}
