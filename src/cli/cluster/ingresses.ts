import {
  trimIngress,
  trimIngressClass,
  trimProxyDeployment,
  type IngressClassInfo,
  type IngressInfo,
  type ProxyDeployment,
} from '../../diagnosis/ingress/objects';
import { ingressClassOf } from '../../diagnosis/ingress/placement';
import { keyOf, type Service } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { Annotation, Label } from '../../model/api/names';
import { ifAllowed, type Lister } from './gather';

/** An optional part is absent if the user may not read it. Maps are by `namespace/name`. */
export interface IngressFacts {
  /** Those that Byway serves, or should. */
  readonly ingresses: readonly IngressInfo[];
  readonly classes?: readonly IngressClassInfo[];
  /** The name of the proxies that have a copy of the Ingress. */
  readonly servedBy: ReadonlyMap<string, string>;
  readonly services: ReadonlyMap<string, Service>;
  readonly deployments?: ReadonlyMap<string, ProxyDeployment>;
}

/** Resolves to `undefined` if the user may not list Ingresses. */
export async function gatherIngresses(
  client: Lister,
  namespace: string | undefined,
): Promise<IngressFacts | undefined> {
  const objects = await ifAllowed(client.list(Resources.ingresses, { namespace }));
  if (!objects) return undefined;
  const classes =
    objects.length > 0 ? (await ifAllowed(client.list(Resources.ingressClasses)))?.map(trimIngressClass) : [];
  const servedBy = new Map(
    objects.flatMap(({ metadata: { namespace, labels, annotations } }) => {
      const [name, proxies] = [annotations?.[Annotation.CopyOf], labels?.[Label.IngressProxy]];
      return name && proxies ? [[keyOf({ namespace, name }), proxies] as const] : [];
    }),
  );
  const ingresses = objects
    .flatMap((object) => trimIngress(object) ?? [])
    .filter((each) => (classes ? ingressClassOf(each, classes) : (each.claim ?? servedBy.has(keyOf(each)))));
  if (ingresses.length === 0) return { ingresses, classes, servedBy, services: new Map() };
  const [services, deployments] = await Promise.all([
    client.list(Resources.services, { namespace }),
    ifAllowed(client.list(Resources.deployments, { namespace, labelSelector: Label.IngressProxy })),
  ]);
  return {
    ingresses,
    classes,
    servedBy,
    services: new Map(services.map((service) => [keyOf(service.metadata), service])),
    deployments:
      deployments && new Map(deployments.map((each) => [keyOf(each.metadata), trimProxyDeployment(each)])),
  };
}
