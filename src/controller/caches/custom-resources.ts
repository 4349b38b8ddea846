import type {
  AddressPool,
  CustomObject,
  LoadBalancer,
  LoadBalancerClaim,
  LoadBalancerClass,
} from '../../kube/objects';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { keyProblems, type ObjectKind } from '../../model/api/metadata-keys';
import type { Problem } from '../../model/problem';
import type { Labels } from '../../model/selector';
import { bitsPerSecond } from '../../model/api/bandwidth';

export type CustomResource = CustomObject<object, object>;

/** What is kept of one of Byway's own resources. */
export interface Cached<T extends CustomResource> {
  readonly namespace: T['metadata']['namespace'];
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation?: number;
  readonly createdAt: string;
  readonly labels: Labels;
  readonly keyProblems?: readonly Problem[];
  /** The object that controls it. */
  readonly owner?: { readonly name: string; readonly uid: string };
  readonly finalizers: readonly string[];
  readonly deleting: boolean;
  readonly spec: T['spec'];
  readonly status: NonNullable<T['status']>;
}

export type CachedBalancer = Cached<LoadBalancer>;
export type CachedClaim = Cached<LoadBalancerClaim>;
export type CachedClass = Cached<LoadBalancerClass>;
export type CachedPool = Cached<AddressPool>;

export function trimCustomResource<T extends CustomResource>(
  kind: ObjectKind,
  { metadata, spec, status = {} }: T,
): Cached<T> {
  const { namespace, name, uid, resourceVersion, generation, labels = {}, finalizers = [] } = metadata;
  return {
    namespace,
    name,
    uid,
    resourceVersion,
    generation,
    createdAt: metadata.creationTimestamp ?? '',
    labels,
    keyProblems: keyProblems(kind, metadata),
    owner: metadata.ownerReferences?.find((owner) => owner.controller),
    finalizers,
    deleting: metadata.deletionTimestamp !== undefined,
    spec,
    status,
  };
}

/** The API server has checked the name's form. */
export function attachmentOf({ spec }: CachedClass | CachedPool): AttachmentName {
  return spec.network as AttachmentName;
}

/** A class that was made again for another network is not the one whose gateways these are. */
export function classOf(
  { spec, status }: CachedBalancer,
  classes: { get(name: string): CachedClass | undefined },
): CachedClass | undefined {
  const found = classes.get(spec.className);
  return status.network === undefined || status.network === found?.spec.network ? found : undefined;
}

export function bandwidthOf({ spec }: CachedBalancer, ofClass: CachedClass | undefined): number {
  return bitsPerSecond(spec.bandwidth ?? ofClass?.spec.bandwidth);
}
