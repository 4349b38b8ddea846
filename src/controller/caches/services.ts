import type { Service } from '../../kube/objects';
import { FAMILIES, type Family } from '../../model/address';
import type { Labels } from '../../model/selector';
import { readServiceIntent, type ServiceIntent } from '../../model/service-intent';

export interface ServicePort {
  readonly name: string;
  readonly protocol: string;
  readonly appProtocol?: string;
  readonly target: number | string;
}

export interface CachedService {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly labels: Labels;
  readonly deleting: boolean;
  readonly intent: ServiceIntent;
  readonly headless: boolean;
  readonly families: readonly Family[];
  readonly ports: readonly ServicePort[];
  readonly publishNotReady: boolean;
  readonly trafficDistribution?: string;
}

/** Keeps nothing of a Service that has nothing to do with Byway. */
export function trimService(service: Service): CachedService | undefined {
  const intent = readServiceIntent(service);
  if (!intent.served && intent.mistakes.length === 0) return undefined;
  const { metadata, spec = {} } = service;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    labels: metadata.labels ?? {},
    deleting: metadata.deletionTimestamp !== undefined,
    intent,
    headless: spec.clusterIP === 'None',
    families: FAMILIES.filter((family) => spec.ipFamilies?.includes(family)),
    ports: (spec.ports ?? []).map(({ name = '', protocol = 'TCP', appProtocol, port, targetPort }) => ({
      name,
      protocol,
      appProtocol,
      target: targetPort ?? port,
    })),
    publishNotReady: spec.publishNotReadyAddresses ?? false,
    trafficDistribution: spec.trafficDistribution,
  };
}
