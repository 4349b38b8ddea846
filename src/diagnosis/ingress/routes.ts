/** Which Ingress's path takes a request. Traefik would choose by the length of its own rule's text. */
import { quote, type Problem } from '../../model/problem';
import { TRAEFIK_PREFIX, type IngressBackend, type IngressInfo } from './objects';

export interface IngressRoute {
  /** Absent: any. */
  readonly host?: string;
  readonly path: string;
  readonly pathType: string;
  readonly backend: IngressBackend;
  /** Of the routes that match a request, the highest wins. */
  readonly priority: number;
  /** It stands for `spec.defaultBackend`. */
  readonly isDefault: boolean;
}

export interface RoutedIngress {
  readonly ingress: IngressInfo;
  readonly routes: readonly IngressRoute[];
  readonly problems: readonly Problem[];
}

export const PRIORITY = `${TRAEFIK_PREFIX}router.priority`;

/** Above any path's share of a priority: no object is this long. */
const HOST_STEP = 2 ** 24;
/** Default backends come after every path. */
const Fallback = { BesideRules: 1, Alone: 2, OfWildcard: 3, OfHost: 4 } as const;

const IGNORED_PRIORITY: Problem = {
  reason: 'UnsupportedField',
  cause: `The annotation ${PRIORITY} has no effect, as routes have the order of the Ingress API`,
  cure: 'Remove it',
};

/** Takes the Ingresses that share proxies, oldest first. A host and path that two have go to the older. */
export function routeIngresses(ingresses: readonly IngressInfo[]): RoutedIngress[] {
  const owners = new Map<string, IngressInfo>();
  return ingresses.map((ingress) => {
    const { traefikAnnotations } = ingress;
    const problems = PRIORITY in traefikAnnotations ? [IGNORED_PRIORITY] : [];
    const entryPoints = (traefikAnnotations[`${TRAEFIK_PREFIX}router.entrypoints`] ?? 'web,websecure').split(
      ',',
    );
    const routes = [...pathsOf(ingress), ...fallbacksOf(ingress)].filter((route) => {
      const { host, path, pathType, priority } = route;
      const keys = entryPoints.map((entryPoint) =>
        JSON.stringify([entryPoint.trim(), host, pathType === 'Exact' ? path : withoutSlash(path), priority]),
      );
      const [owner] = keys.flatMap((key) => owners.get(key) ?? []);
      if (!owner) for (const key of keys) owners.set(key, ingress);
      // Charts give each Ingress a default backend, and only one of them can take the hosts that none names.
      else if (priority !== Fallback.BesideRules && (owner !== ingress || !route.isDefault))
        problems.push(conflict(route, ingress, owner));
      return !owner;
    });
    return { ingress, routes, problems };
  });
}

/** As the Ingress API has it: a whole host before a wildcard, then the longest path, then Exact. */
function pathsOf({ spec }: IngressInfo): IngressRoute[] {
  return (spec.rules ?? []).flatMap(({ host, http }) =>
    (http?.paths ?? []).map(({ path: written = '', pathType, backend }) => {
      const path = written === '' ? '/' : written;
      const hostRank = host ? (host.startsWith('*') ? 2 : 3) : 1;
      const length = pathType === 'Exact' ? path.length : withoutSlash(path).length;
      return {
        host,
        path,
        pathType,
        backend,
        priority: hostRank * HOST_STEP + length * 2 + Number(pathType === 'Exact'),
        isDefault: false,
      };
    }),
  );
}

/** A default backend takes what is left of its own Ingress's hosts, and of all others unless an Ingress has no rules. */
function fallbacksOf({ spec: { defaultBackend: backend, rules = [] } }: IngressInfo): IngressRoute[] {
  if (!backend) return [];
  const fallback = { path: '/', pathType: 'Prefix', backend, isDefault: true };
  return [
    ...rules.flatMap(({ host }) =>
      host
        ? { ...fallback, host, priority: host.startsWith('*') ? Fallback.OfWildcard : Fallback.OfHost }
        : [],
    ),
    { ...fallback, priority: rules.length > 0 ? Fallback.BesideRules : Fallback.Alone },
  ];
}

function withoutSlash(path: string): string {
  return path.replace(/\/$/, '');
}

export function describeRoute({ host = '*', path, pathType, isDefault }: IngressRoute): string {
  return isDefault ? `the default backend for ${host}` : `the ${pathType} path ${quote(path)} of ${host}`;
}

function conflict(route: IngressRoute, ingress: IngressInfo, owner: IngressInfo): Problem {
  const where = owner === ingress ? 'An earlier rule' : `The older Ingress ${owner.name} on the same claim`;
  return {
    reason: 'RouteConflict',
    cause: `${where} already has ${describeRoute(route)}, and gets its requests`,
    cure: 'Remove one of the two',
  };
}
