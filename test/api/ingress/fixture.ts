import { Label } from '../../../src/model/api/names';
import { ingress, ingressAccess, ingressClass, TRAEFIK_IMAGE } from '../../lab/ingress';
import { eventually } from '../../support/eventually';
import { createFixture } from '../balancers/fixture';

export const PATHS = {
  ingresses: 'apis/networking.k8s.io/v1',
  deployments: 'apis/apps/v1',
  poddisruptionbudgets: 'apis/policy/v1',
  rolebindings: 'apis/rbac.authorization.k8s.io/v1',
  serviceaccounts: 'api/v1',
  services: 'api/v1',
};

export async function enableIngress(env, options = {}) {
  await ingressAccess(env.api, 'apply');
  return env.startController({ ingressImage: TRAEFIK_IMAGE, ...options });
}

/** A balancer's fixture with an IngressClass of its name, and a Service `web`. */
export async function createIngressFixture(env) {
  const fixture = await createFixture(env);
  const { api, name: namespace } = fixture;
  await api.apply([ingressClass(namespace)]);
  await fixture.tenant.service('web');
  const path = (plural, name = '') =>
    `/${PATHS[plural]}/namespaces/${namespace}/${plural}${name && `/${name}`}`;
  const made = async (plural) => (await api.get(`${path(plural)}?labelSelector=${Label.IngressProxy}`)).items;
  return {
    fixture,
    namespace,
    path,
    made,
    apply: (name, routes, options = {}) => api.apply([ingress(name, namespace, routes, options)], namespace),
    /** Waits for this many groups of proxies, and returns their Deployments. */
    proxies: (count) =>
      eventually(async () => {
        const deployments = await made('deployments');
        expect(deployments).toHaveLength(count);
        return deployments;
      }),
    /** The proxies that have a copy of the Ingress. */
    async groupsOf(name) {
      const copies = (await made('ingresses')).filter(
        ({ metadata }) => metadata.annotations['byway.dev/copy-of'] === name,
      );
      return [...new Set(copies.map(({ metadata }) => metadata.labels[Label.IngressProxy]))];
    },
  };
}
