/** Services that stand in for an Ingress's backend, where Traefik would take the wrong way to the backend itself. */
import type { BackendPort } from '../../diagnosis/ingress/backends';
import { TRAEFIK_PREFIX } from '../../diagnosis/ingress/objects';
import { derivedName } from '../../diagnosis/ingress/placement';
import { Resources } from '../../kube/resources';
import { Annotation, Label, PROXY_NAME } from '../../model/api/names';
import type { Labels } from '../../model/selector';
import type { ServedIntent } from '../../model/service/intent';
import { proxyObject, type ProxyObject, type ProxyScope } from './drafts';

const SCHEME = `${TRAEFIK_PREFIX}service.serversscheme`;
/** By a port's `appProtocol`, which Traefik reads for Gateway API alone. */
const SCHEMES = new Map([
  ['kubernetes.io/h2c', 'h2c'],
  ['h2c', 'h2c'],
  ['grpc', 'h2c'],
  ['https', 'https'],
  ['kubernetes.io/wss', 'https'],
]);

export interface BackendWay {
  /** Whether its backends may be on other subnets than the proxies. */
  readonly isRouted: boolean;
  readonly clusterDomain: string;
}

/** `undefined` if the backend's own Service will do. */
export function draftBackendService(
  scope: ProxyScope,
  backend: BackendPort,
  way: BackendWay,
): ProxyObject | undefined {
  const { service, port } = backend;
  const { intent, spec } = service;
  const scheme = SCHEME in service.traefikAnnotations ? undefined : SCHEMES.get(port.appProtocol ?? '');
  const annotations = { ...service.traefikAnnotations, ...(scheme && { [SCHEME]: scheme }) };
  if (!intent.served) {
    const hasSelector = spec.type !== 'ExternalName' && Object.keys(spec.selector ?? {}).length > 0;
    return scheme && hasSelector ? headless(scope, backend, annotations) : undefined;
  }
  const { from } = intent.backends;
  if (spec.clusterIP !== 'None' && (way.isRouted || from === 'slices'))
    return throughClusterIp(scope, backend, annotations, way);
  // Kubernetes writes slices of primary addresses for a spec.selector, and Traefik takes every slice.
  return from === 'spec' || (from === 'annotation' && scheme)
    ? headless(scope, backend, annotations, intent)
    : undefined;
}

/** Traefik then balances each request, and sends none to a backend that is stopping. */
function headless(
  scope: ProxyScope,
  { service, port }: BackendPort,
  annotations: Labels,
  intent?: ServedIntent,
): ProxyObject {
  const { selector = {}, ipFamilies, ipFamilyPolicy, publishNotReadyAddresses } = service.spec;
  const selectorText = Object.entries(selector)
    .map(([key, value]) => `${key}=${value}`)
    .join();
  const metadata = {
    name: derivedName(`byway-${service.name}`, [scope.group, service.name, port.port, ipFamilies, !intent]),
    labels: intent && { [Label.ProxyName]: PROXY_NAME },
    annotations: {
      ...annotations,
      [`${TRAEFIK_PREFIX}service.nativelb`]: 'false',
      ...(intent && {
        [Annotation.ServiceNetwork]: intent.attachment,
        [Annotation.Selector]: selectorText || (service.selectorAnnotation ?? ''),
        // Or it would open the backends' port to those whom the Service keeps out.
        [Annotation.Visibility]: intent.visibility ?? 'cluster',
      }),
    },
  };
  const ports = [{ name: port.name, protocol: 'TCP', port: port.port, targetPort: port.target }];
  return proxyObject(Resources.services, scope, metadata, {
    spec: {
      clusterIP: 'None',
      selector: intent ? undefined : selector,
      ipFamilies,
      ipFamilyPolicy,
      publishNotReadyAddresses,
      ports,
    },
  });
}

/** Only a connection to the ClusterIP is routed by the secondary network wherever its backend is. */
function throughClusterIp(
  scope: ProxyScope,
  { service, port }: BackendPort,
  annotations: Labels,
  { clusterDomain }: BackendWay,
): ProxyObject {
  const {
    namespace,
    name,
    spec: { clusterIP = '' },
  } = service;
  // An IPv6 address is no valid externalName.
  const externalName = clusterIP.includes(':') ? `${name}.${namespace}.svc.${clusterDomain}.` : clusterIP;
  const metadata = { name: derivedName(`byway-${name}`, [scope.group, name, port.port]), annotations };
  return proxyObject(Resources.services, scope, metadata, {
    spec: {
      type: 'ExternalName',
      externalName,
      ports: [{ name: port.name, protocol: 'TCP', port: port.port }],
    },
  });
}
