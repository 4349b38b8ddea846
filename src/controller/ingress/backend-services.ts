/** Services that stand in for an Ingress's backend, where Traefik would take the wrong way to the backend itself. */
import type { BackendPort } from '../../diagnosis/ingress/backends';
import { TRAEFIK_PREFIX } from '../../diagnosis/ingress/objects';
import { derivedName } from '../../diagnosis/ingress/placement';
import { Resources } from '../../kube/resources';
import { Annotation, Label, PROXY_NAME } from '../../model/api/names';
import type { Labels } from '../../model/selector';
import type { Problem } from '../../model/problem';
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
  const { service } = backend;
  const { intent, spec } = service;
  const scheme = schemeOf(backend);
  const annotations = { ...service.traefikAnnotations, ...(scheme && { [SCHEME]: scheme }) };
  if (!intent.served) {
    const hasSelector = spec.type !== 'ExternalName' && Object.keys(spec.selector ?? {}).length > 0;
    return scheme && hasSelector ? withSamePods(scope, backend, annotations, false) : undefined;
  }
  const { from } = intent.backends;
  if (from === 'slices')
    return spec.clusterIP === 'None' ? undefined : throughClusterIp(scope, backend, annotations, way);
  // Kubernetes writes slices of primary addresses for a spec.selector, and Traefik takes every slice.
  const isNeeded = from === 'spec' || way.isRouted || scheme !== undefined;
  return isNeeded ? withSamePods(scope, backend, annotations, way.isRouted) : undefined;
}

/** For a backend whose own Service the proxies use. */
export function ignoredProtocol(backend: BackendPort): Problem[] {
  const scheme = schemeOf(backend);
  if (scheme === undefined) return [];
  const cause = `The proxies don't heed the appProtocol of ${backend.service.name}, as that Service has no selector`;
  return [{ reason: 'UnsupportedField', cause, cure: `Give it the annotation ${SCHEME}: ${scheme}` }];
}

function schemeOf({ service, port }: BackendPort): string | undefined {
  return SCHEME in service.traefikAnnotations ? undefined : SCHEMES.get(port.appProtocol ?? '');
}

/**
 * Without a ClusterIP Traefik balances each request, and sends none to a backend that is stopping. But only a
 * connection to a ClusterIP is routed by the secondary network to a backend in another subnet.
 */
function withSamePods(
  scope: ProxyScope,
  { service, port }: BackendPort,
  annotations: Labels,
  hasClusterIp: boolean,
): ProxyObject {
  const { selector = {}, ipFamilies, ipFamilyPolicy, publishNotReadyAddresses } = service.spec;
  const intent = service.intent.served ? service.intent : undefined;
  const selectorText = Object.entries(selector)
    .map(([key, value]) => `${key}=${value}`)
    .join();
  const metadata = {
    name: derivedName(`byway-${service.name}`, [
      scope.group,
      service.name,
      port.port,
      ipFamilies,
      !intent,
      hasClusterIp,
    ]),
    labels: intent && { [Label.ProxyName]: PROXY_NAME },
    annotations: {
      ...annotations,
      [`${TRAEFIK_PREFIX}service.nativelb`]: String(hasClusterIp),
      ...(intent && {
        [Annotation.ServiceNetwork]: intent.attachment,
        [Annotation.Selector]: selectorText || (service.selectorAnnotation ?? ''),
        // Or it would open the backends' port to those whom the Service keeps out.
        [Annotation.Visibility]: intent.visibility ?? 'cluster',
      }),
    },
  };
  const spec = {
    clusterIP: hasClusterIp ? undefined : 'None',
    selector: intent ? undefined : selector,
    ipFamilies,
    ipFamilyPolicy,
    publishNotReadyAddresses,
    ports: [{ name: port.name, protocol: 'TCP', port: port.port, targetPort: port.target }],
  };
  return { ...proxyObject(Resources.services, scope, metadata, { spec }), needsSlices: true };
}

/** For backends in the user's own slices, which may be in any subnet. */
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
