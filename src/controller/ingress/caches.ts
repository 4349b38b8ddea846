import {
  trimBackendService,
  trimIngress,
  trimIngressClass,
  trimProxyDeployment,
} from '../../diagnosis/ingress/objects';
import { keyOf, namespaceOfKey } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { INGRESS_PROXY_ROLE, Label } from '../../model/api/names';
import type { BalancerContext } from '../caches/balancer-caches';

/** What is watched only while Ingress is turned on. */
export class IngressCaches {
  readonly ingresses;
  readonly classes;
  readonly services;
  readonly deployments;
  readonly roles;
  readonly byNamespace;
  /** By the key of their Deployment. */
  readonly podsByGroup;

  /** `onChange` hears of each namespace with Ingresses whose proxies may have to change. */
  constructor({ caches, balancing }: BalancerContext, onChange: (namespace: string) => void) {
    this.ingresses = caches.watch({
      resource: Resources.ingresses,
      labelSelector: `!${Label.IngressProxy}`,
      trim: trimIngress,
    });
    this.classes = caches.watch({ resource: Resources.ingressClasses, trim: trimIngressClass });
    this.services = caches.watch({ resource: Resources.services, trim: trimBackendService });
    this.deployments = caches.watch({
      resource: Resources.deployments,
      labelSelector: Label.IngressProxy,
      trim: trimProxyDeployment,
    });
    this.roles = caches.watch({
      resource: Resources.clusterRoles,
      fieldSelector: `metadata.name=${INGRESS_PROXY_ROLE}`,
      metadataOnly: true,
      trim: ({ metadata: { uid } }) => ({ uid }),
    });
    this.byNamespace = this.ingresses.index(({ namespace }) => [namespace]);
    this.podsByGroup = caches.pods.index(({ namespace, labels }) => {
      const name = labels[Label.IngressProxy];
      return name === undefined ? [] : [keyOf({ namespace, name })];
    });
    caches.slices.onChange((before, after) => {
      if (!before && after?.serviceName?.startsWith('byway-')) onChange(after.namespace);
      const written = [after, before].find((slice) => slice?.written);
      if (written && this.byNamespace.get(written.namespace).size > 0) onChange(written.namespace);
    });
    caches.pods.onChange((before, after) => {
      const pod = after ?? before;
      if (pod && Label.IngressProxy in pod.labels) onChange(pod.namespace);
    });

    const markAll = (): void => [...this.byNamespace.terms()].forEach(onChange);
    for (const store of [this.classes, this.roles, balancing.classes, caches.attachments])
      store.onChange(markAll);
    caches.onNetworksChange(markAll);
    caches.onIsolationChange(markAll);
    this.ingresses.onChange((_before, _after, key) => onChange(namespaceOfKey(key)));
    for (const store of [this.services, this.deployments, caches.services, balancing.claims]) {
      store.onChange((_before: unknown, _after: unknown, key: string) => {
        if (this.byNamespace.get(namespaceOfKey(key)).size > 0) onChange(namespaceOfKey(key));
      });
    }
  }

  /** A new leader mustn't take the last one's proxies for orphans. */
  async catchUp(signal: AbortSignal): Promise<void> {
    await Promise.all(
      [this.ingresses, this.classes, this.services, this.roles].map((each) => each.catchUp(signal)),
    );
  }
}
