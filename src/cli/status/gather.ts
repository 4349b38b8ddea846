import type { Service } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { likelyClassOf } from '../../model/service/exposure';
import { readServiceIntent } from '../../model/service/intent';
import type { ClusterFacts } from '../cluster/facts';
import { gatherFacts, ifAllowed, type Lister } from '../cluster/gather';
import { gatherIngresses, type IngressFacts } from '../cluster/ingresses';
import { gatherPodAddresses, type PodAddressFacts } from '../cluster/pod-addresses';
import { misnamedClass } from '../explain/steps/service';
import { readThickMultus, type ThickMultus } from './multus';

export interface StatusFacts extends PodAddressFacts {
  /** Absent: all. */
  readonly namespace?: string;
  /** Those that opted in, or seem to have meant to. */
  readonly services: readonly Service[];
  readonly facts: ClusterFacts;
  /** Absent if the user may not list Ingresses. */
  readonly ingressFacts?: IngressFacts;
  readonly thickMultus: readonly ThickMultus[];
}

export async function gatherStatus(
  client: Lister,
  namespace: string | undefined,
  labelSelector: string | undefined,
): Promise<StatusFacts> {
  const candidates = (await client.list(Resources.services, { namespace, labelSelector })).filter(
    (service) => isMeant(service) || likelyClassOf(service) !== undefined,
  );
  const [facts, addresses, daemonSets, ingressFacts] = await Promise.all([
    gatherFacts(client, namespace, candidates),
    gatherPodAddresses(client),
    ifAllowed(client.list(Resources.daemonSets)),
    gatherIngresses(client, namespace),
  ]);
  const services = candidates.filter(
    (service) => isMeant(service) || misnamedClass(service, facts).length > 0,
  );
  return {
    namespace,
    services,
    facts,
    ...addresses,
    ingressFacts,
    thickMultus: daemonSets?.flatMap(readThickMultus) ?? [],
  };
}

function isMeant(service: Service): boolean {
  const { served, problems } = readServiceIntent(service);
  return served || problems.length > 0;
}
