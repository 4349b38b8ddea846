import type { Daemon } from '../kube/daemon';
import type { EventRecorder } from '../kube/events';
import type { Backend } from '../proxy/backend';
import type { StateLayout } from '../state/layout';
import type { Caches } from './caches';
import type { Catalog } from './catalog';
import type { Balancers } from './gateways/balancers';

/** What the agent's parts share. */
export interface AgentContext extends Daemon {
  readonly nodeName: string;
  /** Where the host's root is mounted. */
  readonly hostRoot: string;
  readonly layout: StateLayout;
  readonly backend: Backend;
  readonly caches: Caches;
  readonly catalog: Catalog;
  readonly balancers: Balancers;
  readonly events: EventRecorder;
}
