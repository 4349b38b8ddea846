/** What is kept of Ingresses, their classes, and the Services that they lead to. */
import type { Deployment, Ingress, IngressClass, Service } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { keyProblems, misplacedValues } from '../../model/api/metadata-keys';
import { Annotation, INGRESS_CONTROLLER, Label } from '../../model/api/names';
import type { Problem } from '../../model/problem';
import type { Labels } from '../../model/selector';
import { readServiceIntent, type ServiceIntent } from '../../model/service/intent';
import { portsOf, type ServicePortInfo } from '../objects/service';

export const TRAEFIK_PREFIX = 'traefik.ingress.kubernetes.io/';

type IngressSpec = NonNullable<Ingress['spec']>;
export type IngressBackend = NonNullable<IngressSpec['defaultBackend']>;

export interface IngressInfo {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly createdAt: string;
  readonly deleting: boolean;
  readonly className?: string;
  readonly claim?: string;
  /** It has a key that was meant to name a claim, and doesn't. */
  readonly hasMisspelledClaim: boolean;
  readonly spec: IngressSpec;
  readonly traefikAnnotations: Labels;
  readonly keyProblems: readonly Problem[];
  readonly addresses: readonly string[];
}

export interface IngressClassInfo {
  readonly name: string;
  readonly uid: string;
  readonly isOurs: boolean;
  readonly isDefault: boolean;
  /** The LoadBalancerClass that its parameters name. */
  readonly balancerClass?: string;
}

/** Any Service, whether Byway serves it or not. */
export interface BackendService {
  readonly namespace: string;
  readonly name: string;
  readonly intent: ServiceIntent;
  readonly ports: readonly ServicePortInfo[];
  readonly spec: Pick<
    NonNullable<Service['spec']>,
    'type' | 'clusterIP' | 'selector' | 'ipFamilies' | 'ipFamilyPolicy' | 'publishNotReadyAddresses'
  >;
  readonly selectorAnnotation?: string;
  readonly traefikAnnotations: Labels;
}

export interface ProxyDeployment {
  readonly namespace: string;
  readonly name: string;
  readonly wanted: number;
  readonly ready: number;
  /** Why Kubernetes can't make its pods, or has given up on the latest. */
  readonly failure?: string;
}

/** Keeps nothing of a proxy's copy. */
export function trimIngress({ metadata, spec = {}, status }: Ingress): IngressInfo | undefined {
  const { namespace, name, uid, resourceVersion, labels = {}, annotations = {} } = metadata;
  if (Label.IngressProxy in labels) return undefined;
  const claim = annotations[Annotation.Claim]?.trim();
  return {
    namespace,
    name,
    uid,
    resourceVersion,
    createdAt: metadata.creationTimestamp ?? '',
    deleting: metadata.deletionTimestamp !== undefined,
    className: spec.ingressClassName ?? annotations[Annotation.IngressClass]?.trim(),
    claim: claim === '' ? undefined : claim,
    hasMisspelledClaim: !claim && misplacedValues('Ingress', metadata, Annotation.Claim).length > 0,
    spec,
    traefikAnnotations: traefikAnnotationsIn(annotations),
    keyProblems: keyProblems('Ingress', metadata),
    addresses: status?.loadBalancer?.ingress?.map(({ ip, hostname }) => ip ?? hostname ?? '') ?? [],
  };
}

export function trimIngressClass({ metadata, spec }: IngressClass): IngressClassInfo {
  const { apiGroup, kind, name } = spec?.parameters ?? {};
  const { apiVersion, kind: classKind } = Resources.classes;
  return {
    name: metadata.name,
    uid: metadata.uid,
    isOurs: spec?.controller === INGRESS_CONTROLLER,
    isDefault: metadata.annotations?.[Annotation.DefaultIngressClass] === 'true',
    balancerClass: apiGroup === apiVersion.split('/')[0] && kind === classKind ? name : undefined,
  };
}

export function trimBackendService(service: Service): BackendService {
  const { namespace, name, annotations = {} } = service.metadata;
  const { type, clusterIP, selector, ipFamilies, ipFamilyPolicy, publishNotReadyAddresses } =
    service.spec ?? {};
  return {
    namespace,
    name,
    intent: readServiceIntent(service),
    ports: portsOf(service),
    spec: { type, clusterIP, selector, ipFamilies, ipFamilyPolicy, publishNotReadyAddresses },
    selectorAnnotation: annotations[Annotation.Selector],
    traefikAnnotations: traefikAnnotationsIn(annotations),
  };
}

export function trimProxyDeployment({ metadata, spec, status }: Deployment): ProxyDeployment {
  const failed = (type: string, value: string): string | undefined =>
    status?.conditions?.find((each) => each.type === type && each.status === value)?.message;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    wanted: spec?.replicas ?? 0,
    ready: status?.readyReplicas ?? 0,
    failure: failed('ReplicaFailure', 'True') ?? failed('Progressing', 'False'),
  };
}

function traefikAnnotationsIn(annotations: Labels): Labels {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => key.startsWith(TRAEFIK_PREFIX)));
}
