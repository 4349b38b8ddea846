import type { NodeView } from '../../proxy/node-view';
import type { PolicyView } from '../../proxy/policy/view';
import type { BalancerCache } from './balancer-cache';
import type { ServiceCache } from './service-cache';

/** The node's view from the agent's memory. `SnapshotWriter` keeps its copy on disk. */
export function nodeViewOf(services: ServiceCache, balancers: BalancerCache, policy: PolicyView): NodeView {
  return {
    networkOf: (attachment) => services.networkOf(attachment),
    servicesOn: (network) => services.servicesOn(network),
    isDmz: (namespace) => services.isDmz(namespace),
    returnGatewaysOf: (namespace) => balancers.returnGatewaysOf(namespace),
    gatewayConfigOf: (pod) => balancers.gatewayOf(pod)?.config,
    policy,
  };
}
