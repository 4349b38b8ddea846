import type { AttachmentName } from '../model/npwg/attachment-name';
import type { PodReference } from '../model/sandbox-record';
import type { GatewayConfig } from './gateway/config';
import type { ReturnGateway } from './gateway/return-paths';
import type { PolicyView } from './policy/view';
import type { ProxiedService } from './services/service';

/**
 * All that a node knows from the API, as far as planning needs it. The agent has it in memory, and keeps a copy on
 * disk for the plugin and `byway doctor`: the snapshot. What hasn't changed is the same object at each call.
 */
export interface NodeView {
  /** The attachment's own name, or that of the PodNetwork which it is in. */
  networkOf(attachment: AttachmentName): string;
  servicesOn(network: string): readonly ProxiedService[];
  isDmz(namespace: string): boolean;
  /** The gateways that forward to this namespace's pods with the client's address. */
  returnGatewaysOf(namespace: string): readonly ReturnGateway[];
  /** Absent if no balancer lists the pod. */
  gatewayConfigOf(pod: PodReference): GatewayConfig | undefined;
  readonly policy: PolicyView;
}
