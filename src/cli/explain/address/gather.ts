import type { KubeClient } from '../../../kube/client';
import type { Service } from '../../../kube/objects';
import { Resources } from '../../../kube/resources';
import type { ClusterFacts } from '../../cluster/facts';
import { gatherFacts, ifAllowed } from '../../cluster/gather';
import type { AddressTarget } from '../../cluster/names';
import { gatherPodAddresses, type PodAddressFacts } from '../../cluster/pod-addresses';

export interface AddressContext extends PodAddressFacts, Omit<AddressTarget, 'kind'> {
  /** Also those that aren't Byway's. */
  readonly services: readonly Service[];
  /** The only namespace whose Services those are. Absent: all. */
  readonly servicesOnlyFrom?: string;
  readonly facts: ClusterFacts;
}

/** An address is in no namespace. A user who may not look at all of them gets what `own` shows. */
export async function gatherAddress(
  client: KubeClient,
  target: AddressTarget,
  own: string,
): Promise<AddressContext> {
  const gather = async (namespace?: string): Promise<AddressContext> => {
    const [services, facts, addresses] = await Promise.all([
      client.list(Resources.services, { namespace }),
      gatherFacts(client, namespace, []),
      gatherPodAddresses(client),
    ]);
    return { ...target, ...addresses, services, servicesOnlyFrom: namespace, facts };
  };
  return (await ifAllowed(gather())) ?? gather(own);
}
