import { isApiError, isNamespaceGone } from '../../kube/api-error';
import type { Informer } from '../../kube/informer';
import { keyOf, type KubeObject } from '../../kube/objects';
import { Resources, type Resource } from '../../kube/resources';
import type { Index } from '../../kube/store';
import { Annotation, Label } from '../../model/api/names';
import type { ControllerContext } from '../context';
import type { ProxyObject } from './drafts';

export interface StoredProxyObject {
  readonly resource: Resource;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly group: string;
  readonly copyOf?: string;
  readonly deleting: boolean;
  readonly resourceVersion: string;
}

/** In the order in which they are deleted. */
const RESOURCES: readonly Resource[] = [
  Resources.ingresses,
  Resources.services,
  Resources.budgets,
  Resources.deployments,
  Resources.roleBindings,
  Resources.serviceAccounts,
];

/** The objects that the controller has made for Ingresses. */
export class ProxyObjects {
  readonly #stores = new Map<
    Resource,
    { informer: Informer<StoredProxyObject>; byNamespace: Index<StoredProxyObject> }
  >();
  /** By UID: the draft that we last applied, and the version that it led to. Another version may be someone's edit. */
  readonly #applied = new Map<string, { readonly text: string; readonly resourceVersion: string }>();

  constructor(
    private readonly context: ControllerContext,
    onChange: (namespace: string) => void,
  ) {
    for (const resource of RESOURCES) {
      const informer = context.caches.watch({
        resource,
        labelSelector: Label.IngressProxy,
        metadataOnly: true,
        trim: (object) => trim(resource, object),
      });
      this.#stores.set(resource, { informer, byNamespace: informer.index(({ namespace }) => [namespace]) });
      informer.onChange((before, after) => {
        if (before && before.uid !== after?.uid) this.#applied.delete(before.uid);
        // Nothing waits for a copy that we wrote, and another round would compete with the proxies that read it.
        if (after?.copyOf !== undefined && this.#appliedTo(after) !== undefined) return;
        onChange((after ?? before)?.namespace ?? '');
      });
    }
  }

  async catchUp(signal: AbortSignal): Promise<void> {
    await Promise.all([...this.#stores.values()].map(({ informer }) => informer.catchUp(signal)));
  }

  namespaces(): string[] {
    return [...this.#stores.values()].flatMap(({ byNamespace }) => [...byNamespace.terms()]);
  }

  in(namespace: string): StoredProxyObject[] {
    return [...this.#stores.values()].flatMap(({ byNamespace }) => [...byNamespace.get(namespace)]);
  }

  /** Writes it, unless it is as we last left it. */
  async apply({ resource, draft }: ProxyObject, signal: AbortSignal): Promise<void> {
    const informer = this.#stores.get(resource)?.informer;
    const stored = informer?.get(keyOf(draft.metadata));
    const text = JSON.stringify(draft);
    if (stored && (stored.deleting || this.#appliedTo(stored) === text)) return;
    try {
      const { client } = this.context;
      const written = await client.apply(resource, draft, signal).catch((error: unknown) => {
        // An apply keeps the fields that someone added, and our admission policy refuses a proxy that has them.
        if (!stored || resource !== Resources.deployments || !isApiError(error, 'Forbidden')) throw error;
        const metadata = { ...draft.metadata, resourceVersion: stored.resourceVersion };
        return client.replace(resource, { ...draft, metadata }, signal);
      });
      this.#applied.set(written.metadata.uid, { text, resourceVersion: written.metadata.resourceVersion });
      informer?.wrote(written);
    } catch (error) {
      if (!isNamespaceGone(error)) throw error;
    }
  }

  async delete(object: StoredProxyObject, signal: AbortSignal): Promise<void> {
    if (object.deleting) return;
    const { resource, namespace, name, uid } = object;
    try {
      await this.context.client.delete(resource, { namespace, name, uid }, signal);
    } catch (error) {
      if (!isApiError(error, 'Conflict')) throw error;
    }
    this.#stores.get(resource)?.informer.deleted(object);
  }

  /** Our draft, unless the object has changed since. */
  #appliedTo({ uid, resourceVersion }: StoredProxyObject): string | undefined {
    const applied = this.#applied.get(uid);
    return applied?.resourceVersion === resourceVersion ? applied.text : undefined;
  }
}

/** An object that merely has the label is none of ours. */
function trim(resource: Resource, { metadata }: KubeObject): StoredProxyObject | undefined {
  const { namespace = '', name, uid, resourceVersion, labels, annotations, ownerReferences } = metadata;
  if (!ownerReferences?.some(({ kind }) => kind === Resources.clusterRoles.kind)) return undefined;
  return {
    resource,
    namespace,
    name,
    uid,
    group: labels?.[Label.IngressProxy] ?? '',
    copyOf: annotations?.[Annotation.CopyOf],
    deleting: metadata.deletionTimestamp !== undefined,
    resourceVersion,
  };
}
