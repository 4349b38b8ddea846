import type * as Api from '@kubernetes/client-node';
import type { BalancerStatus } from '../model/api/balancer';
import type { BalancerSpec, ClaimSpec, ClaimStatus, ClassSpec, PoolSpec } from '../model/api/balancer-specs';
import type { PeerSliceEntry } from '../model/api/peer-slice';
import type { PodAddressSpec } from '../model/api/pod-address';
import type { PodNetworkSpec } from '../model/api/pod-network';

/** A generated type as it is on the wire, where times are strings. */
type Wire<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;

/** `namespace` is absent on cluster-scoped objects. */
export type ObjectMeta = Wire<Api.V1ObjectMeta> & { name: string; uid: string; resourceVersion: string };

export interface KubeObject {
  metadata: ObjectMeta;
}

type Stored<T> = Omit<Wire<T>, 'metadata'> & KubeObject;
type Namespaced<T> = Stored<T> & { metadata: { namespace: string } };

/** An object to be written: the server fills in the rest of its metadata, and the client its kind. */
export type Draft<T extends KubeObject> = Omit<T, 'metadata'> & {
  metadata: Wire<Api.V1ObjectMeta> & { name: string };
};

export type ClusterRole = Stored<Api.V1ClusterRole>;
export type Condition = Wire<Api.V1Condition>;
export type ConfigMap = Namespaced<Api.V1ConfigMap>;
export type CustomResourceDefinition = KubeObject & {
  spec: { versions?: { name: string }[] };
  status?: { conditions?: Condition[] };
};
export type DaemonSet = Namespaced<Api.V1DaemonSet>;
export type Deployment = Namespaced<Api.V1Deployment>;
export type EndpointSlice = Namespaced<Api.V1EndpointSlice>;
export type Event = Namespaced<Api.CoreV1Event>;
export type Ingress = Namespaced<Api.V1Ingress>;
export type IngressClass = Stored<Api.V1IngressClass>;
export type IPAddress = Stored<Api.V1IPAddress>;
export type Lease = Namespaced<Api.V1Lease>;
export type Namespace = Stored<Api.V1Namespace>;
export type Node = Stored<Api.V1Node>;
export type Pod = Namespaced<Api.V1Pod>;
export type PodDisruptionBudget = Namespaced<Api.V1PodDisruptionBudget>;
export type RoleBinding = Namespaced<Api.V1RoleBinding>;
export type Secret = Namespaced<Api.V1Secret>;
export type ServiceAccount = Namespaced<Api.V1ServiceAccount>;
export type ServiceCIDR = Stored<Api.V1ServiceCIDR>;
export type Service = Namespaced<Api.V1Service>;
export type StatefulSet = Namespaced<Api.V1StatefulSet>;
export type SliceEndpoint = Wire<Api.V1Endpoint>;
export type SlicePort = Wire<Api.DiscoveryV1EndpointPort>;

export type NetworkAttachmentDefinition = Namespaced<{ spec?: { config?: string } }>;

export type MultiNetworkPolicy = Namespaced<{ spec?: unknown }>;

export interface PeerSlice extends KubeObject {
  entries?: readonly PeerSliceEntry[];
}

export type IpamClaim = Namespaced<{ spec?: { network?: string }; status?: { ips?: string[] } }>;

export type VirtualMachineInstance = Namespaced<{ spec?: unknown; status?: unknown }>;

export interface PodAddressObject extends KubeObject {
  spec: PodAddressSpec;
}

export interface PodNetworkObject extends KubeObject {
  spec: PodNetworkSpec;
  status?: { conditions?: Condition[]; pods?: number; services?: number };
}

/** One of Byway's own resources. */
export interface CustomObject<Spec, Status> extends KubeObject {
  spec: Spec;
  status?: Status & { conditions?: Condition[] };
}

export type AddressPool = CustomObject<PoolSpec, { used?: string; free?: string }>;
export type LoadBalancer = CustomObject<BalancerSpec, BalancerStatus>;
export type LoadBalancerClaim = CustomObject<ClaimSpec, ClaimStatus> & { metadata: { namespace: string } };
export type LoadBalancerClass = CustomObject<ClassSpec, object>;

export interface ObjectName {
  readonly namespace?: string;
  readonly name: string;
}

/** `namespace/name`, or the bare name of a cluster-scoped object. */
export function keyOf({ namespace, name }: ObjectName): string {
  return namespace === undefined ? name : `${namespace}/${name}`;
}

/** Of a namespaced object's key. */
export function namespaceOfKey(key: string): string {
  return key.slice(0, key.indexOf('/'));
}
