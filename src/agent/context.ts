import type { Daemon } from '../kube/daemon';
import type { EventRecorder } from '../kube/events';
import type { Dataplane } from '../proxy/dataplane';
import type { NodeView } from '../proxy/node-view';
import type { StateLayout } from '../state/layout';
import type { PolicyCache } from './policy/policy-cache';
import type { BalancerCache } from './view/balancer-cache';
import type { AgentCaches } from './view/caches';
import type { ServiceCache } from './view/service-cache';

/** What the agent's parts share. */
export interface AgentContext extends Daemon {
  readonly nodeName: string;
  /** Where the host's root is mounted. */
  readonly hostRoot: string;
  readonly layout: StateLayout;
  readonly dataplane: Dataplane;
  readonly caches: AgentCaches;
  readonly serviceCache: ServiceCache;
  readonly balancers: BalancerCache;
  readonly policies: PolicyCache;
  readonly view: NodeView;
  readonly events: EventRecorder;
}
