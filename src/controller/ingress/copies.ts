/**
 * The Ingresses that the proxies read. Traefik takes none whose IngressClass has another controller, has one priority
 * for all paths of an Ingress, and stops at its first bad Secret. So each priority and each Secret gets one of its own.
 */
import { TRAEFIK_PREFIX, type IngressBackend, type IngressInfo } from '../../diagnosis/ingress/objects';
import { derivedName } from '../../diagnosis/ingress/placement';
import { PRIORITY, type IngressRoute } from '../../diagnosis/ingress/routes';
import type { Ingress } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { Annotation } from '../../model/api/names';
import { append } from '../../model/groups';
import type { Labels } from '../../model/selector';
import { proxyObject, type ProxyObject, type ProxyScope } from './drafts';
import { COPY_CLASS, ProxyPort, READY_ENTRY_POINT } from './traefik';

export function draftRouteCopies(
  scope: ProxyScope,
  ingress: IngressInfo,
  routes: readonly IngressRoute[],
): ProxyObject[] {
  const byPriority = new Map<number, IngressRoute[]>();
  for (const route of routes) append(byPriority, route.priority, route);
  // Even an Ingress without routes has a copy, which tells whose proxies it has.
  if (byPriority.size === 0) byPriority.set(0, []);
  // The highest first: until a path's own copy exists, its requests would go to a shorter path's Service.
  return [...byPriority]
    .sort(([a], [b]) => b - a)
    .map(([priority, same]) => {
      const annotations = {
        ...ingress.traefikAnnotations,
        [PRIORITY]: String(priority),
        [Annotation.CopyOf]: ingress.name,
      };
      const name = derivedName(`byway-${ingress.name}`, [scope.group, ingress.name, priority]);
      const rules = same.map(({ host, path, pathType, backend }) => ({
        host,
        http: { paths: [{ path, pathType, backend }] },
      }));
      const backends = same.flatMap(({ backend }) => backend.service?.name ?? []);
      return { ...copy(scope, name, annotations, { rules: rules.length > 0 ? rules : [{}] }), backends };
    });
}

export function draftSecretCopy(scope: ProxyScope, secretName: string): ProxyObject {
  const name = derivedName(`byway-tls-${secretName.toLowerCase()}`, [scope.group, secretName]);
  return copy(scope, name, {}, { tls: [{ secretName }], rules: [{}] });
}

/** The route that a starting proxy is probed by, to its own `/ping`. */
export function draftReadyRoute(scope: ProxyScope): ProxyObject[] {
  const name = derivedName('byway-ingress-ready', scope.group);
  const paths = [{ path: '/ping', pathType: 'Exact', backend: backendOf(name, ProxyPort.Ping) }];
  return [
    proxyObject(
      Resources.services,
      scope,
      { name },
      {
        spec: {
          type: 'ExternalName',
          externalName: '127.0.0.1',
          ports: [{ protocol: 'TCP', port: ProxyPort.Ping }],
        },
      },
    ),
    copy(
      scope,
      name,
      { [`${TRAEFIK_PREFIX}router.entrypoints`]: READY_ENTRY_POINT },
      { rules: [{ http: { paths } }] },
    ),
  ];
}

/** A Service without endpoints. Traefik would drop a path whose Service is missing, and give its requests to a shorter one. */
export function draftUnavailable(scope: ProxyScope): { object: ProxyObject; backend: IngressBackend } {
  const name = derivedName('byway-ingress-unavailable', scope.group);
  const spec = { clusterIP: 'None', ports: [{ protocol: 'TCP', port: 80 }] };
  return { object: proxyObject(Resources.services, scope, { name }, { spec }), backend: backendOf(name, 80) };
}

export function backendOf(name: string, number: number): IngressBackend {
  return { service: { name, port: { number } } };
}

function copy(scope: ProxyScope, name: string, annotations: Labels, spec: Ingress['spec']): ProxyObject {
  const metadata = { name, annotations: { ...annotations, [Annotation.IngressClass]: COPY_CLASS } };
  return proxyObject(Resources.ingresses, scope, metadata, { spec });
}
