import { type Problem, quote } from '../model/problem';
import { Annotation } from '../model/api/names';
import { objectsInJson } from '../model/typed-json';

/** For a pod on a node where Byway attaches, given its `v1.multus-cni.io/default-network` and `network-status`. */
export function defaultNetworkIgnored(
  annotation: string | undefined,
  networkStatus: string | undefined,
): Problem | undefined {
  const wanted = annotation?.trim();
  if (!wanted || wasAttachedByMultus(networkStatus)) return undefined;
  return {
    reason: 'DefaultNetworkIgnored',
    cause: `The annotation ${Annotation.DefaultNetwork}: ${quote(wanted)} is ignored, and the pod is on the cluster's primary network: Byway attaches on its node, and only Multus can replace that network`,
    cure: `Remove it and ask for the network in ${Annotation.Networks}, with "default-route" if the pod is to route by it, or run the pod on a node with Multus`,
  };
}

/** The pod is older than its node's change to Byway. A config's own name, which Byway reports, has no slash. */
function wasAttachedByMultus(networkStatus: string | undefined): boolean {
  return objectsInJson(networkStatus).some(
    ({ default: isDefault, name }) => isDefault === true && typeof name === 'string' && name.includes('/'),
  );
}
