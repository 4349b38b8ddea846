import type { Condition, Service } from '../../kube/objects';
import { FAMILIES, type Family } from '../../model/net/address';
import { likelyClassOf, readExposure, type ServiceExposure } from '../../model/service/exposure';
import { Annotation } from '../../model/api/names';
import { parsePortals, roomForPortals, type Portal } from '../../model/api/portals';
import type { Labels } from '../../model/selector';
import { readServiceIntent, type ServiceIntent } from '../../model/service/intent';
import { sourceRangesOf } from '../../model/service/source-ranges';

export interface ServicePortInfo {
  readonly name: string;
  readonly protocol: string;
  readonly appProtocol?: string;
  readonly port: number;
  readonly nodePort?: number;
  readonly target: number | string;
}

export interface ServiceInfo {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly createdAt: string;
  readonly labels: Labels;
  readonly deleting: boolean;
  readonly intent: ServiceIntent;
  readonly headless: boolean;
  readonly families: readonly Family[];
  readonly ports: readonly ServicePortInfo[];
  readonly publishNotReady: boolean;
  readonly trafficDistribution?: string;
  /** `externalTrafficPolicy: Local`. */
  readonly externalLocal: boolean;
  readonly clusterIPs: readonly string[];
  readonly sourceRangeCount: number;
  readonly exposure?: ServiceExposure;
  /** The LoadBalancerClass that it may have meant to name. */
  readonly likelyClass?: string;
  /** What it now shows of its portals. */
  readonly published: {
    readonly portalsText?: string;
    readonly portalsRoomBytes: number;
    readonly portals: readonly Portal[];
    readonly ingress: readonly string[];
    readonly conditions: readonly Condition[];
  };
}

/** Keeps nothing of a Service that has nothing to do with Byway. */
export function trimService(service: Service): ServiceInfo | undefined {
  const intent = readServiceIntent(service);
  const { metadata, spec = {} } = service;
  const likelyClass = likelyClassOf(service);
  const hasPortals = metadata.annotations?.[Annotation.Portals] !== undefined;
  if (!intent.served && intent.problems.length === 0 && !hasPortals && !likelyClass) return undefined;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    createdAt: metadata.creationTimestamp ?? '',
    labels: metadata.labels ?? {},
    deleting: metadata.deletionTimestamp !== undefined,
    intent,
    headless: spec.clusterIP === 'None',
    families: FAMILIES.filter((family) => spec.ipFamilies?.includes(family)),
    ports: portsOf(service),
    publishNotReady: spec.publishNotReadyAddresses ?? false,
    trafficDistribution: spec.trafficDistribution,
    externalLocal: spec.externalTrafficPolicy === 'Local',
    clusterIPs: spec.clusterIPs?.filter((address) => address !== 'None') ?? [],
    sourceRangeCount: sourceRangesOf(service)?.length ?? 0,
    exposure: metadata.deletionTimestamp ? undefined : readExposure(service),
    likelyClass,
    published: publishedOn(service),
  };
}

export function portsOf({ spec }: Service): ServicePortInfo[] {
  return (spec?.ports ?? []).map(
    ({ name = '', protocol = 'TCP', appProtocol, port, nodePort, targetPort }) => ({
      name,
      protocol,
      appProtocol,
      port,
      nodePort,
      target: targetPort ?? port,
    }),
  );
}

function publishedOn({ metadata, status }: Service): ServiceInfo['published'] {
  const portalsText = metadata.annotations?.[Annotation.Portals];
  return {
    portalsText,
    portalsRoomBytes: roomForPortals(metadata.annotations),
    portals: parsePortals(portalsText),
    ingress: status?.loadBalancer?.ingress?.flatMap(({ ip }) => ip ?? []) ?? [],
    conditions: status?.conditions ?? [],
  };
}
