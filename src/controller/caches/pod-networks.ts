import type { PodNetworkObject } from '../../kube/objects';
import { readPodNetwork, type PodNetwork } from '../../model/api/pod-network';
import { trimCustomResource, type Cached } from './custom-resources';

export function trimPodNetwork(
  object: PodNetworkObject,
): Cached<PodNetworkObject> & { readonly network: PodNetwork } {
  return { ...trimCustomResource('PodNetwork', object), network: readPodNetwork(object) };
}
