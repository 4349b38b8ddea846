import type { PodNetworkObject } from '../../kube/objects';
import { readPodNetwork, type PodNetwork } from '../../model/pod-network';

export interface CachedPodNetwork {
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation?: number;
  readonly finalizers: readonly string[];
  readonly deleting: boolean;
  readonly network: PodNetwork;
  readonly status: NonNullable<PodNetworkObject['status']>;
}

export function trimPodNetwork(object: PodNetworkObject): CachedPodNetwork {
  const { name, uid, resourceVersion, generation, finalizers = [], deletionTimestamp } = object.metadata;
  const deleting = deletionTimestamp !== undefined;
  return {
    name,
    uid,
    resourceVersion,
    generation,
    finalizers,
    deleting,
    network: readPodNetwork(object),
    status: object.status ?? {},
  };
}
