import type {
  AddressPool,
  EndpointSlice,
  LoadBalancer,
  LoadBalancerClaim,
  PodNetworkObject,
} from '../../kube/objects';
import type { Networks } from '../../model/pod-network';
import type { Labels } from '../../model/selector';
import type { Daemons } from './daemons';
import type { PodFacts } from './pods';

/** What `status` and `explain` know of a cluster. An optional part is absent if the user may not read it. */
export interface Facts {
  /** By namespace. */
  readonly pods: ReadonlyMap<string, readonly PodFacts[]>;
  /** By their Service's `namespace/name`. */
  readonly slices: ReadonlyMap<string, readonly EndpointSlice[]>;
  /** Each attachment's config, by `namespace/name`. */
  readonly attachments: ReadonlyMap<string, string>;
  /** The namespaces whose attachments those are. */
  readonly attachmentsFrom: 'all' | ReadonlySet<string>;
  /** Where `podNetworks` is absent, this takes each attachment for a network of its own. */
  readonly networks: Networks;
  readonly podNetworks?: readonly PodNetworkObject[];
  readonly namespaces?: ReadonlyMap<string, Labels>;
  readonly nodes?: ReadonlyMap<string, { readonly zone?: string }>;
  readonly daemons?: Daemons;
  readonly pools?: readonly AddressPool[];
  readonly balancers?: readonly LoadBalancer[];
  readonly claims?: readonly LoadBalancerClaim[];
}
