import type { Command } from 'commander';
import type { KubeconfigFlags } from '../kube/kubeconfig';
import { Resources } from '../kube/resources';
import { SYSTEM_NAMESPACE } from '../model/api/names';
import type { Host } from '../model/host';
import { withClusterFlags } from './flags';
import { say } from './output/print';

const POD_SECURITY = 'pod-security.kubernetes.io/enforce';

/** For the chart's hook, where Helm or the user has made Byway's namespace. */
export function addLabelNamespaceCommand(program: Command, host: Host): void {
  withClusterFlags(program.command('label-namespace', { hidden: true }))
    .description(`let Pod Security admit the agents in ${SYSTEM_NAMESPACE}`)
    .action(async (flags: KubeconfigFlags) => {
      const { connect } = await import('../kube/client');
      const client = await connect(flags, host.env);
      const metadata = { labels: { [POD_SECURITY]: 'privileged' } };
      await client.patch(Resources.namespaces, { name: SYSTEM_NAMESPACE }, { metadata });
      say(host, [`labelled the namespace ${SYSTEM_NAMESPACE} ${POD_SECURITY}=privileged`]);
    });
}
