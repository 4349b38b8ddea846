import { isDeepStrictEqual } from 'node:util';
import type { Loop } from '../../kube/loops';
import { WorkQueue } from '../../kube/work-queue';
import { gatewayPodOf } from '../../proxy/desired-state';
import type { ReturnGateway } from '../../proxy/gateway/return-paths';
import type { AgentContext } from '../context';
import type { SandboxManager } from './sandbox-manager';

/** After a change to the load balancers: plans the gateways anew, and of other pods only those whose return paths change. */
export function followBalancers(context: AgentContext, sandboxManager: SandboxManager): Loop {
  const { balancers } = context;
  const queue = new WorkQueue(context, { name: 'balancers', concurrency: 1 });
  balancers.onChange(() => queue.add('changes'));
  let planned = new Map<string, readonly ReturnGateway[]>();

  const replan = (): void => {
    const before = planned;
    const namespaces = balancers.returnGateways().flatMap((gateway) => gateway.namespaces);
    planned = new Map(namespaces.map((namespace) => [namespace, balancers.returnGatewaysOf(namespace)]));
    for (const sandbox of sandboxManager.sandboxes()) {
      const namespace = sandbox.records[0]?.pod?.namespace ?? '';
      const isRerouted = !isDeepStrictEqual(before.get(namespace), planned.get(namespace));
      if (isRerouted || gatewayPodOf(sandbox.records)) sandboxManager.update(sandbox);
    }
  };
  return (signal) => {
    queue.add('changes');
    return queue.run(replan, signal);
  };
}
