import type { Command } from 'commander';
import type { KubeconfigFlags } from '../kube/kubeconfig';
import type { Host } from '../model/host';
import { parseNamespace, parsePodName, parseServiceTarget } from './cluster/names';
import { foundProblem } from './exit';
import { withClusterFlags, withOutputFlag } from './flags';
import { print, type OutputFlags } from './output/print';

interface ExplainFlags extends KubeconfigFlags, OutputFlags {
  readonly namespace?: string;
  readonly from?: string;
  readonly port?: string;
}

export function addExplainCommand(program: Command, host: Host): void {
  const command = program
    .command('explain')
    .description("trace a Service's path to its backends, and name the first step that fails")
    .argument('<service>', '[namespace/]name[:port], or its DNS name')
    .option('--from <pod>', 'the client, as [namespace/]name')
    .option('--port <port>', 'the port that the client connects to, by number or name')
    .option('-n, --namespace <name>', "the namespace (default: the context's)", parseNamespace);
  withClusterFlags(withOutputFlag(command)).action(async (text: string, flags: ExplainFlags) => {
    const target = parseServiceTarget(text);
    const from = flags.from === undefined ? undefined : parsePodName(flags.from);
    const { connect } = await import('../kube/client');
    const { gatherExplanation } = await import('./explain/gather');
    const { drawExplanation } = await import('./explain/draw');

    const client = await connect(flags, host.env);
    const namespace = target.namespace ?? flags.namespace ?? client.defaultNamespace;
    const explanation = await gatherExplanation(
      client,
      { namespace, name: target.name, port: flags.port?.trim() ?? target.port },
      from && { name: from.name, namespace: from.namespace ?? flags.namespace ?? namespace },
    );
    await print(host, flags, explanation, drawExplanation);
    if (!explanation.works) throw foundProblem();
  });
}
