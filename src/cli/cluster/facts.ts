import type { AttachmentInfo } from '../../diagnosis/objects/attachment';
import type { AttachmentLookup } from '../../diagnosis/duplicate-addresses';
import type { PodInfo } from '../../diagnosis/objects/pod';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import type {
  AddressPool,
  EndpointSlice,
  LoadBalancer,
  LoadBalancerClaim,
  PodNetworkObject,
} from '../../kube/objects';
import type { LimitTracker } from '../../model/service/limit-tracker';
import type { Networks } from '../../model/api/pod-network';
import type { Labels } from '../../model/selector';
import type { DaemonStates } from './daemons';
import type { PodFacts } from './pods';
import type { PolicyFacts } from './policies';
import type { Problem } from '../../model/problem';

/** What `status` and `explain` know of a cluster. An optional part is absent if the user may not read it. */
export interface ClusterFacts extends PolicyFacts {
  /** The one that was asked for. Absent: all. */
  readonly namespace?: string;
  /** Those of that namespace that opted in. */
  readonly services: readonly ServiceInfo[];
  /** By namespace. Of a namespace that wasn't asked for, only those with a secondary network. */
  readonly pods: ReadonlyMap<string, readonly PodFacts[]>;
  /** The only namespace whose pods the user may list. Absent: all. */
  readonly podsOnlyFrom?: string;
  /** By a pod's UID, what stands for it as a backend, if it is a guest's launcher or reports late addresses. */
  readonly backends?: ReadonlyMap<string, PodInfo>;
  /** By their Service's `namespace/name`. */
  readonly slices: ReadonlyMap<string, readonly EndpointSlice[]>;
  /** Each attachment's config, by `namespace/name`. */
  readonly attachments: ReadonlyMap<string, string>;
  /** What Byway reads in each of them. */
  readonly attachmentFacts?: ReadonlyMap<string, AttachmentInfo>;
  /** The namespaces whose attachments those are. */
  readonly attachmentsFrom: 'all' | ReadonlySet<string>;
  /** Where `podNetworks` is absent, this takes each attachment for a network of its own. */
  readonly networks: Networks;
  readonly podNetworks?: readonly PodNetworkObject[];
  readonly namespaces?: ReadonlyMap<string, Labels>;
  /** Each namespace's labels and annotations that have no effect. */
  readonly namespaceProblems?: ReadonlyMap<string, readonly Problem[]>;
  readonly limits?: LimitTracker;
  /** The names of the LoadBalancerClasses. */
  readonly classes?: ReadonlySet<string>;
  readonly nodes?: ReadonlyMap<string, { readonly zone?: string }>;
  readonly daemons?: DaemonStates;
  readonly pools?: readonly AddressPool[];
  readonly balancers?: readonly LoadBalancer[];
  readonly claims?: readonly LoadBalancerClaim[];
}

export function mayListPods({ podsOnlyFrom }: ClusterFacts, namespace: string): boolean {
  return podsOnlyFrom === undefined || podsOnlyFrom === namespace;
}

/** A pod that has started, as its Services see it. */
export function backendOf({ backends }: ClusterFacts, { uid, running }: PodFacts): PodInfo | undefined {
  return backends?.get(uid) ?? running;
}

export function attachmentLookupOf({ networks, attachmentFacts, daemons }: ClusterFacts): AttachmentLookup {
  return {
    networkOf: (attachment) => networks.keyOf(attachment),
    attachment: (name) => attachmentFacts?.get(name),
    globalNamespacesOn: (node) => daemons?.byNode.get(node)?.globalNamespaces,
  };
}
