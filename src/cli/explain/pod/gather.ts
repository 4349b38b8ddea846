import type { KubeClient } from '../../../kube/client';
import type { Service } from '../../../kube/objects';
import { Resources } from '../../../kube/resources';
import { Annotation, Label, PROXY_NAME } from '../../../model/api/names';
import { ordinalOf, type ReservingPod } from '../../../model/api/reservation';
import type { ClusterFacts } from '../../cluster/facts';
import { gatherFacts, ifAllowed } from '../../cluster/gather';
import type { NameArgument } from '../../cluster/names';
import { gatherPodAddresses, type PodAddressFacts } from '../../cluster/pod-addresses';
import { readPod, type PodFacts } from '../../cluster/pods';
import { notFound } from '../gather';

export interface PodContext extends PodAddressFacts {
  readonly pod: PodFacts;
  readonly reserving: ReservingPod;
  /** Those that opted in. */
  readonly services: readonly Service[];
  /** Whether they are those of all namespaces, or only of the pod's. */
  readonly seesAllNamespaces: boolean;
  readonly facts: ClusterFacts;
}

/** A pod reaches the Services of any namespace on its networks. */
export async function gatherPod(client: KubeClient, target: Required<NameArgument>): Promise<PodContext> {
  const object = await client.get(Resources.pods, target);
  if (!object) throw await notFound(client, 'pods', target);
  const pod = readPod(object);
  const { metadata } = object;
  const reserving = {
    namespace: metadata.namespace,
    networks: metadata.annotations?.[Annotation.Networks],
    ordinal: ordinalOf(metadata),
  };
  const addresses = await gatherPodAddresses(client);
  const gather = async (namespace?: string): Promise<PodContext> => {
    const labelSelector = `${Label.ProxyName}=${PROXY_NAME}`;
    const services = await client.list(Resources.services, { namespace, labelSelector });
    const facts = await gatherFacts(client, namespace, services);
    return { pod, reserving, ...addresses, services, seesAllNamespaces: namespace === undefined, facts };
  };
  return (await ifAllowed(gather())) ?? gather(target.namespace);
}
