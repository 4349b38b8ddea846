import type { KubeClient } from '../../kube/client';
import type { Service } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { readServiceIntent } from '../../model/service-intent';
import type { Facts } from '../cluster/facts';
import { gatherFacts, ifAllowed } from '../cluster/gather';
import { readThickMultus, type ThickMultus } from './multus';

export interface StatusFacts {
  /** Absent: all. */
  readonly namespace?: string;
  /** Those that opted in, or seem to have meant to. */
  readonly services: readonly Service[];
  readonly facts: Facts;
  readonly thickMultus: readonly ThickMultus[];
}

export async function gatherStatus(
  client: KubeClient,
  namespace: string | undefined,
  labelSelector: string | undefined,
): Promise<StatusFacts> {
  const services = (await client.list(Resources.services, { namespace, labelSelector })).filter((service) => {
    const { served, mistakes } = readServiceIntent(service);
    return served || mistakes.length > 0;
  });
  const [facts, daemonSets] = await Promise.all([
    gatherFacts(client, namespace, services),
    ifAllowed(client.list(Resources.daemonSets)),
  ]);
  return { namespace, services, facts, thickMultus: daemonSets?.flatMap(readThickMultus) ?? [] };
}
